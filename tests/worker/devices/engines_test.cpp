// Container engines other than the machine's own: of another version or make, or set up in another way.
#include <fmt/core.h>

#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"
#include "tests/support/stand_in_gpus.h"
#include "tests/support/test_image.h"
#include "worker/isolation/container/container.h"
#include "worker/isolation/container/engine_facts.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kContainersOnly =
    "adapters = ['docker']\ndocker = { images = ['trimus-test/*'], networks = ['none'] }\n";

TEST(DockerRelease, IsReadFromEachFormOfVersion) {
  const std::pair<const char*, std::pair<int, int>> cases[] = {{"29.2.0", {29, 2}},
                                                               {"20.10.24+dfsg1", {20, 10}},
                                                               {"29.10.0-rc.1", {29, 10}},
                                                               {"30", {30, 0}},
                                                               {"30.", {30, 0}},
                                                               {"dev", {0, 0}},
                                                               {"", {0, 0}}};
  for (const auto& [version, release] : cases) EXPECT_EQ(worker::docker_release(version), release) << version;
}

// The machine's engine, behind a proxy that passes for another.
class DisguisedEngine : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS(docker_is_usable(), "needs Docker");
    proxy_.await_line("ready");
  }

  void become(const char* version, const char* oldest, const char* newest,
              const char* name = "Engine") const {
    replace_file(disguise_, to_text({{"Version", version},
                                     {"MinAPIVersion", oldest},
                                     {"ApiVersion", newest},
                                     {"Components", Json::array({{{"Name", name}, {"Version", version}}})}}));
  }
  void become_docker_24() const { become("24.0.9", "1.12", "1.43"); }
  void become_docker_29() const { become("29.0.0", "1.44", "1.52"); }

  const TemporaryDirectory directory_;
  const fs::path socket_ = directory_.path() / "engine";
  const fs::path disguise_ = directory_.path() / "version.json";
  const Environment environment_{{"DOCKER_HOST", "unix://" + socket_.native()}};
  BackgroundProcess proxy_{
      {.argv = {"python3", source_file("tests/support/engine_proxy.py"), socket_, "{}", disguise_},
       .environment = bare_environment()},
      directory_.path() / "proxy"};
};

TEST_F(DisguisedEngine, AWorkerRunsContainersAcrossAnUpgradeAndBack) {
  const TestImage image;
  Instance instance;
  become_docker_24();
  instance.add_worker({.config = kContainersOnly, .environment = environment_});
  const auto echo = [&] { return instance.run_script("echo up", {"--image", image.name()}).out; };
  EXPECT_EQ(echo(), "up\n");
  become_docker_29();
  EXPECT_EQ(echo(), "up\n");
  become_docker_24();
  EXPECT_EQ(echo(), "up\n");
}

TEST_F(DisguisedEngine, AnyKindOfRequestMayBeTheFirstAfterAnUpgrade) {
  const TestImage image(Libc::none, {R"(CMD ["true"])"});
  const worker::Engine engine(environment_);
  become_docker_24();
  const worker::Container container(engine, "trimus-test-" + RunId::generate().str(),
                                    {{"Image", image.name()}, {"HostConfig", {{"NetworkMode", "none"}}}});
  become_docker_29();
  EXPECT_TRUE(container.attach());
  become_docker_24();
  EXPECT_THAT(engine.download("/containers/" + container.id() + "/archive?path=/data/seed", 4096),
              testing::Optional(HasSubstr("seed\n")));
  become_docker_29();
  EXPECT_FALSE(container.ran_out_of_memory());
  EXPECT_THAT([&] { engine.call("GET", "/containers/json?filters=%7B"); },
              testing::Throws<worker::EngineError>(
                  testing::Property(&worker::EngineError::status, testing::Ge(400))));
}

TEST_F(DisguisedEngine, DoctorNamesPodmanOfAnyAge) {
  const WorkerHost host({.config = kContainersOnly, .environment = environment_});
  for (const auto& [version, api] : {std::pair{"3.4.4", "1.40"}, {"4.3.1", "1.41"}}) {
    become(version, "1.24", api, "Podman Engine");
    const CommandResult doctor = host.call({"doctor"});
    EXPECT_EQ(doctor.status, 1);
    EXPECT_THAT(doctor.out,
                AllOf(HasSubstr(fmt::format("Podman {}", version)), HasSubstr("install Docker Engine")));
  }
}

TEST_F(DisguisedEngine, TheCdiHookAloneServesOnlyFromDocker29Point2) {
  SKIP_UNLESS(!find_program("nvidia-container-runtime-hook", {}), "needs a host without NVIDIA's toolkit");
  const StandInGpus gpus;
  gpus.add_program("nvidia-cdi-hook", "exit 1");
  Environment environment = environment_;
  environment["PATH"] = gpus.search_path();
  const WorkerHost host({.config = kContainersOnly + gpus.toml(), .environment = environment});
  become("29.1.5", "1.44", "1.52");
  EXPECT_THAT(host.call({"doctor"}).out, HasSubstr("needs Docker 29.2, and this is 29.1.5"));
  become("29.2.0", "1.44", "1.53");
  EXPECT_THAT(host.call({"doctor"}).out, testing::ContainsRegex("gpus_container +held"));
}

// A second dockerd, with a network, mounts and data of its own.
class SecondEngine : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    SKIP_UNLESS(docker_is_usable(), "needs Docker");
  }

  // `preparation` is a script that runs first, among its mounts and in its directory.
  void start(const std::string& preparation, const std::string& flags) {
    fs::permissions(directory_.path(), fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
    replace_file(directory_.path() / "daemon.json", "{}");
    const std::string script = fmt::format(
        "set -e; mount -t tmpfs none /run; {}; exec dockerd --config-file daemon.json --host {} --bridge "
        "none "
        "--iptables=false --storage-driver vfs --exec-opt native.cgroupdriver=cgroupfs {}",
        preparation, address_, flags);
    daemon_.emplace(Command{.argv = {"unshare", "--net", "--mount", "sh", "-c", script},
                            .environment = {{"PATH", "/usr/sbin:/usr/bin:/sbin:/bin"}},
                            .directory = directory_.path()},
                    directory_.path() / "dockerd");
    ASSERT_TRUE(eventually(
        [&] { return daemon_->has_ended() || daemon_->err().find("API listen") != std::string::npos; }));
    ASSERT_FALSE(daemon_->has_ended());
  }

  const TemporaryDirectory directory_{"/tmp"};
  const std::string address_ = "unix://" + directory_.path().native() + "/socket";
  std::optional<BackgroundProcess> daemon_;
};

TEST_F(SecondEngine, UnderUsernsRemapContainersKeepTheContractAndTheirWorkspace) {
  start(
      "echo nobody:200000:65536 >ids; cp -a /etc etc; cp ids etc/subuid; cp ids etc/subgid; mount --bind etc "
      "/etc",
      "--userns-remap nobody:nogroup --data-root $PWD/data");
  write_test_root(directory_.path() / "root.tar", Libc::none);
  must_run({"docker", "--host", address_, "import", directory_.path() / "root.tar", "trimus-test/remapped"});
  Instance instance;
  instance.add_worker({.config = kContainersOnly, .environment = {{"DOCKER_HOST", address_}}});
  const Arguments image{"--image", "trimus-test/remapped", "--queue-timeout", "30"};
  const CommandResult plain = instance.run_script("xargs </proc/self/uid_map", image);
  EXPECT_EQ(plain.out, "0 200000 65536\n") << plain.err;
  const TemporaryDirectory project;
  replace_file(project.path() / "a", "sent\n");
  const CommandResult edited =
      instance.run_script("echo edited >>a; cat a", image + Arguments{"--workspace", project.path()});
  EXPECT_EQ(edited.out, "sent\nedited\n") << edited.err;
}

TEST_F(SecondEngine, DoctorBlamesTheSnapOnlyIfItIsOne) {
  const WorkerHost host({.config = kContainersOnly, .environment = {{"DOCKER_HOST", address_}}});
  const auto doctor_with_data_in = [&](const std::string& data) {
    // Like the snap's, this engine does not see the host's /var, where the worker's home is.
    start("mount -t tmpfs none /var; ln -s /run /var/run", "--data-root " + data);
    return host.call({"doctor"}).out;
  };
  EXPECT_THAT(doctor_with_data_in("/var/snap/docker/common/var-lib-docker"),
              AllOf(HasSubstr("this Docker is the snap"), HasSubstr("docker.io or docker-ce")));
  EXPECT_THAT(doctor_with_data_in("/var/lib/docker"), AllOf(HasSubstr("BROKEN"), Not(HasSubstr("snap"))));
}

}  // namespace
}  // namespace trimus::test
