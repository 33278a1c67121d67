#include <sys/utsname.h>

#include <csignal>

#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/stand_in_gpus.h"
#include "tests/support/test_image.h"
#include "worker/isolation/processes.h"

// With stand-in devices: these show what a run is given, and not that CUDA works with it.
namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const Arguments kOneGpu{"--gpus", "1"};
const Arguments kLocal{"--adapter", "local"};
constexpr const char* kListNodes = "cd /dev; stat -c %n=%t:%T nvidia?; echo $CUDA_VISIBLE_DEVICES";

bool has_container_toolkit() { return find_program("nvidia-container-runtime-hook", {}).has_value(); }

class GpuHost : public testing::Test {
 protected:
  WorkerHost& add_worker(const std::string& config = "", Environment environment = {},
                         Account account = Account::own) {
    environment.insert({{"PATH", gpus_.search_path()}, {"TRIMUS_LOCAL_ADAPTERS", "allow"}});
    return instance_.add_worker({.config = "slots = 4\n" + gpus_.toml() + config,
                                 .environment = std::move(environment),
                                 .account = account});
  }

  std::string why_it_waits(const Arguments& flags) const {
    return instance_.json({"show", instance_.submit_script("true", flags)})["waiting_reason"].dump();
  }

  StandInGpus gpus_;
  Instance instance_;
};

class GpuSandbox : public GpuHost, public testing::WithParamInterface<Account> {};

TEST_P(GpuSandbox, SeesOnlyItsOwnDevices) {
  const TemporaryDirectory driver("/var/tmp");
  fs::permissions(driver.path(), fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
  replace_file(driver.path() / "libcuda.so.1", "driver\n", 0644);
  add_worker("gpus.library_paths = ['" + driver.path().native() + "']", {}, GetParam());

  const CommandResult one =
      instance_.run_script(kListNodes, kOneGpu + Arguments{"--env", "CUDA_VISIBLE_DEVICES=0,1"});
  EXPECT_EQ(one.out, fmt::format("nvidia1=1:7\n{}\n", kFirstGpu)) << one.err;
  EXPECT_THAT(one.err, HasSubstr("CUDA_VISIBLE_DEVICES is replaced"));
  EXPECT_EQ(instance_.run_script(kListNodes, {"--gpus", "2"}).out,
            fmt::format("nvidia0=1:5\nnvidia1=1:7\n{},{}\n", kFirstGpu, kSecondGpu));

  const CommandResult used = instance_.run_script(
      "set -e; head -c 1 /dev/nvidia1 > /dev/nvidiactl; echo > /dev/nvidia-uvm; cat "
      "$LD_LIBRARY_PATH/libcuda.so.1; "
      "test -r /sys/devices/system/cpu/online; test ! -e /sys/devices/virtual; test ! -e /sys/class/net; "
      "grep ' /sys/' /proc/mounts | grep -v ' ro,' || ls /proc/self/fd",
      kOneGpu);
  EXPECT_EQ(used.out, "driver\n0\n1\n2\n3\n") << used.err;
  EXPECT_EQ(instance_.run_script("ls -d /dev/nvidia* /sys/bus /sys/module " + driver.path().native()).out,
            "");
}

INSTANTIATE_TEST_SUITE_P(As, GpuSandbox, testing::Values(Account::own, Account::ordinary),
                         testing::PrintToStringParamName());

TEST_F(GpuHost, FourOneGpuTasksOnTwoGpusNeverShareADevice) {
  const WorkerHost& host = add_worker();
  // A run marks its GPU in a way that fails if another's mark is there, and keeps it until it is told to go.
  const std::string script =
      "set -e; cd " + host.directory().native() +
      "; mkdir $CUDA_VISIBLE_DEVICES; echo holds $CUDA_VISIBLE_DEVICES; "
      "until test -e $TRIMUS_TASK_ID; do sleep 0.05; done; rmdir $CUDA_VISIBLE_DEVICES";
  std::vector<std::string> tasks(4);
  for (std::string& task : tasks) task = instance_.submit_script(script, kLocal + kOneGpu);
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    ASSERT_TRUE(instance_.await_output(tasks[index], "holds GPU-"));
    if (index + 1 < tasks.size()) {
      ASSERT_TRUE(instance_.await_output(tasks[index + 1], "holds GPU-"));
    }
    if (index + 2 < tasks.size()) {
      EXPECT_EQ(instance_.json({"show", tasks[index + 2]})["state"], "queued");
    }
    replace_file(host.directory() / tasks[index], "");
    EXPECT_EQ(instance_.await_end(tasks[index])["state"], "succeeded");
  }
}

TEST_F(GpuHost, ALocalRunThatAskedForNoneSeesNone) {
  add_worker("", {{"CUDA_VISIBLE_DEVICES", "1"}});
  const char* script = "echo ${CUDA_VISIBLE_DEVICES-unset},$NVIDIA_VISIBLE_DEVICES";
  const Arguments greedy{"--env", "CUDA_VISIBLE_DEVICES=0,1", "--env", "NVIDIA_VISIBLE_DEVICES=all"};
  EXPECT_EQ(instance_.run_script(script, kLocal + greedy).out, ",void\n");
  EXPECT_EQ(instance_.run_script(script, kLocal + greedy + kOneGpu).out,
            fmt::format("{0},{0}\n", kSecondGpu));
}

TEST_F(GpuHost, AKilledWorkersRunKeepsItsGpuUntilItIsGone) {
  WorkerHost& host = add_worker("gpus.exclude = [1]\ngpus.wait_seconds = 1");
  ASSERT_TRUE(instance_.await_output(instance_.submit_script("echo up; sleep 300", kOneGpu), "up"));
  // A launcher that is stopped stands for one whose run the driver will not let die.
  const std::vector<worker::Process> launcher{worker::descendants_of(host.process().pid()).at(0)};
  worker::signal_processes(launcher, SIGSTOP);
  host.process().kill_and_wait();
  host.start();
  const std::string next = instance_.submit_script("true", kOneGpu);
  const std::string explained = instance_.must({"explain", next});
  worker::signal_processes(launcher, SIGCONT);
  EXPECT_THAT(explained, HasSubstr(fmt::format("an earlier run has not let go of {}", kFirstGpu)));
  EXPECT_EQ(instance_.await_end(next)["state"], "succeeded");
}

TEST_F(GpuHost, AMissingNodeKeepsGpusFromTheSandboxAlone) {
  const WorkerHost& host = add_worker();
  fs::remove(gpus_.path() / "nvidia-uvm");
  EXPECT_TRUE(eventually([&] {
    return instance_.must({"worker", "show", "worker"}).find("nvidia-modprobe") != std::string::npos;
  }));
  const CommandResult doctor = host.call({"doctor"});
  EXPECT_EQ(doctor.status, 1);
  EXPECT_THAT(doctor.out,
              AllOf(HasSubstr("2 offered"), HasSubstr("MIG is on"), HasSubstr("nvidia-modprobe")));

  EXPECT_THAT(why_it_waits(kOneGpu), HasSubstr("nvidia-modprobe"));
  EXPECT_EQ(instance_.run_script("true").status, 0);
  EXPECT_EQ(instance_.run_script("true", kLocal + kOneGpu).status, 0);

  fs::create_symlink("/dev/null", gpus_.path() / "nvidia-uvm");
  EXPECT_EQ(instance_.run_script("true", kOneGpu).status, 0) << "with no restart";
}

TEST_F(GpuHost, AWorkerWhoseNvidiaSmiHangsStillTakesOtherWork) {
  gpus_.add_program("nvidia-smi", "exec sleep 600");
  const WorkerHost& host = add_worker("gpus.detect_timeout_seconds = 1");
  EXPECT_THAT(host.process().err(), HasSubstr("did not finish in time"));
  EXPECT_THAT(instance_.must({"worker", "show", "worker"}), HasSubstr("did not finish in time"));
  EXPECT_THAT(why_it_waits(kOneGpu), HasSubstr("has no GPU"));
  EXPECT_EQ(instance_.run_script("echo ${CUDA_VISIBLE_DEVICES-unset}", kLocal).out, "\n");
}

TEST_F(GpuHost, IsFoundByWhatItDetectsAndCanReserveItself) {
  gpus_.add_program("claude", "echo '2.1.7 (Claude Code)'");
  add_worker("reserved_for = ['gpu']\nclaude.command = '" + (gpus_.path() / "claude").native() + "'");
  utsname system{};
  ::uname(&system);
  EXPECT_THAT(why_it_waits({}), HasSubstr("reserved"));
  EXPECT_THAT(why_it_waits(kOneGpu + Arguments{"--tag", "codex"}), HasSubstr("lacks the tag"));
  const std::string exact = fmt::format("os=linux,arch={},claude=2.1.7,gpu=h100-80gb-hbm3", system.machine);
  for (const Arguments& flags : {kOneGpu, Arguments{"--tag", exact}, Arguments{"--tag", "gpu,claude"}})
    EXPECT_EQ(instance_.run_script("true", flags).status, 0) << join(flags, " ");
}

TEST_F(GpuHost, AContainerAsksDockerForItsOwnGpuAndItsImageGetsNoOther) {
  SKIP_UNLESS(docker_is_usable() && !has_container_toolkit(), "needs a Docker that has no GPU driver");
  const TestImage image(Libc::none, {"ENV NVIDIA_VISIBLE_DEVICES=all"});
  const Arguments in_image{"--image", image.name()};
  // The engine has no driver for GPUs, and refuses any request but the one that this takes out.
  const Json expected = parse_json(
      fmt::format(R"([{{"Driver": "nvidia", "DeviceIDs": ["{}"], "Capabilities": [["gpu"]]}}])", kFirstGpu));
  const Json changes = {{"HostConfig.DeviceRequests", {{"from", expected}, {"to", nullptr}}}};
  const fs::path socket = instance_.directory() / "engine";
  BackgroundProcess proxy(
      {.argv = {"python3", source_file("tests/support/engine_proxy.py"), socket, to_text(changes)},
       .environment = bare_environment()},
      instance_.directory() / "proxy");
  proxy.await_line("ready");
  gpus_.add_program("nvidia-container-runtime-hook", "exit 1");
  const WorkerHost& host = add_worker("docker = { images = ['trimus-test/*'], networks = ['none'] }",
                                      {{"DOCKER_HOST", "unix://" + socket.native()}});

  const char* script = "echo $NVIDIA_VISIBLE_DEVICES,$CUDA_VISIBLE_DEVICES";
  EXPECT_EQ(instance_.run_script(script, in_image).out, "void,\n");
  const Json both = instance_.await_end(instance_.submit_script(script, in_image + Arguments{"--gpus", "2"}));
  EXPECT_THAT(both["failure"].dump(), HasSubstr("could not select device driver"));
  EXPECT_EQ(instance_.run_script(script, in_image + kOneGpu).out, fmt::format("{0},{0}\n", kFirstGpu));

  // The engine is told of the nodes too, or systemd would take them away when it reloads.
  EXPECT_THAT(instance_.run_script(kListNodes, in_image + kOneGpu).out,
              testing::StartsWith("nvidia1=1:7\nGPU-"));

  // What the engine holds is what NVIDIA's runtime would read.
  const std::string greedy = instance_.submit_script(
      "echo up; sleep 300", in_image + Arguments{"--env", "NVIDIA_VISIBLE_DEVICES=all"});
  ASSERT_TRUE(instance_.await_output(greedy, "up"));
  const std::string worker = instance_.json({"worker", "list"}).at(0).at("id");
  EXPECT_THAT(
      must_run({"docker", "inspect", "-f", "{{.Config.Env}}", docker_objects("container", worker).at(0)}),
      AllOf(HasSubstr("NVIDIA_VISIBLE_DEVICES=void"), Not(HasSubstr("=all"))));
  instance_.must({"cancel", greedy});
  host.process().signal(SIGTERM);
  host.process().wait();
}

TEST_F(GpuHost, WithoutTheContainerToolkitTakesNoGpuTaskForDocker) {
  SKIP_UNLESS(docker_is_usable() && !has_container_toolkit(), "needs a Docker that has no GPU driver");
  add_worker("docker = { images = ['trimus-test/*'], networks = ['none'] }");
  EXPECT_THAT(why_it_waits(kOneGpu + Arguments{"--image", "trimus-test/app"}),
              HasSubstr("Container Toolkit"));
}

}  // namespace
}  // namespace trimus::test
