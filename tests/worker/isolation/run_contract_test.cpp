// What every isolation promises about a run's life, and what is particular to a host run.

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <future>
#include <thread>

#include "shared/os/child_process.h"
#include "shared/os/io.h"
#include "shared/text/units.h"
#include "tests/support/background_process.h"
#include "tests/support/machine.h"
#include "tests/worker/isolation/test_worker.h"
#include "worker/isolation/container/container.h"
#include "worker/isolation/processes.h"

namespace trimus::worker {
namespace {

using testing::HasSubstr;

class RunContract : public IsolationTest {};
INSTANTIATE_TEST_SUITE_P(, RunContract,
                         testing::ValuesIn(subjects({Kind::host, Kind::sandbox, Kind::docker_sandbox,
                                                     Kind::docker, Kind::image_sandbox})),
                         testing::PrintToStringParamName());

// A script that starts a process in a session of its own, which ignores TERM and outlives its parent.
class Runaway {
 public:
  // Prints a line once that process is under way.
  std::string script() const {
    return fmt::format(
        R"(half={}; (setsid sh -c 'trap "" TERM; echo up; sleep 300; :' "$half$half" &) | head -n 1)", half_);
  }
  // The whole word is in the arguments of that process alone.
  bool alive() const { return !processes_showing(half_ + half_).empty(); }

 private:
  std::string half_ = RunId::generate().str();
};

// Another process that is a worker with one run.
class HoldingWorker {
 public:
  HoldingWorker(const HostContext& context, Kind kind, const std::string& toml)
      : out_(make_pipe()),
        process_({.argv = holding_worker_argv(context, kind, toml, runaway_.script() + "; sleep 300"),
                  .environment = context.environment,
                  .descriptors = {{STDOUT_FILENO, out_.write.get()}, {STDERR_FILENO, STDERR_FILENO}}}) {
    wait_readable({out_.read.get(), process_.ended_fd()}, Clock::now() + test::kPatience);
  }

  bool run_is_alive() const { return runaway_.alive(); }
  void kill() {
    process_.signal(SIGKILL);
    process_.wait();
  }
  void kill_with_launcher() {
    std::vector<Process> launchers = descendants_of(process_.pid());
    std::erase_if(launchers, [&](const Process& process) { return process.parent != process_.pid(); });
    process_.signal(SIGSTOP);  // Or it would clean up after its launcher.
    signal_processes(launchers, SIGKILL);
    kill();
  }

 private:
  Runaway runaway_;
  Pipe out_;
  ChildProcess process_;
};

TEST_P(RunContract, CarriesBytesAndTheExitCode) {
  ASSERT_EQ(isolation().support().unavailable, std::nullopt);
  const std::string bytes("a\0\xff\r\n", 5);
  const Ended ended = run(shell("cat; echo warning >&2; exit 3"), bytes);
  EXPECT_EQ(ended.out, bytes);
  EXPECT_EQ(ended.err, "warning\n");
  EXPECT_EQ(ended.exit.code, 3);
  EXPECT_EQ(ended.reason(), "");
}

TEST_P(RunContract, ArgumentsAndVariablesStayText) {
  Launch launch = command({"sh", "-c", R"(printf '[%s]' "$@" "$ODD")", "sh", "", "a b", "$(id)", "--help"});
  launch.environment = {{"ODD", "x=y\n'z'"}};
  EXPECT_EQ(run(std::move(launch)).out, "[][a b][$(id)][--help][x=y\n'z']");
  EXPECT_THAT(refusal_of(command({"echo", std::string("a\0b", 3)})).message, HasSubstr("NUL"));
  EXPECT_THAT(refusal_of(command({})).message, HasSubstr("no command"));
}

TEST_P(RunContract, StreamsCanBeOpenedByName) {
  const Ended ended = run(shell("cat /dev/stdin > /dev/stdout; echo e > /dev/stderr"), "prompt");
  EXPECT_EQ(ended.out, "prompt");
  EXPECT_EQ(ended.err, "e\n");
}

TEST_P(RunContract, InheritsOnlyThreeDescriptorsAndDefaultSignals) {
  const UniqueFd stray(::dup(STDERR_FILENO));
  EXPECT_EQ(output_of("ls /proc/$$/fd; :"), "0\n1\n2\n");
  EXPECT_EQ(run(command({"grep", "^SigBlk", "/proc/self/status"})).out, "SigBlk:\t0000000000000000\n");
  EXPECT_EQ(run(shell("kill -PIPE $$")).exit.code, 128 + SIGPIPE);
}

TEST_P(RunContract, SetupRunsFirstInTheSamePlaceWithoutThePrompt) {
  Launch launch = shell("cat made -");
  launch.setup = {"sh", "-c", "echo setup; cat; echo file > made"};
  EXPECT_EQ(run(std::move(launch), "prompt").out, "setup\nfile\nprompt");
}

TEST_P(RunContract, FailedSetupKeepsTheCommandFromRunning) {
  Launch launch = shell("echo command");
  launch.setup = {"sh", "-c", "exit 7"};
  const Ended ended = run(std::move(launch));
  EXPECT_EQ(ended.reason(), "setup_failed");
  EXPECT_EQ(ended.exit.code, 7);
  EXPECT_EQ(ended.out, "");
}

TEST_P(RunContract, TellsAMissingCommandFromOneThatExitsWith127) {
  const Ended missing = run(command({"no-such-program"}));
  EXPECT_EQ(missing.reason(), "command_not_found");
  EXPECT_THAT(missing.message(), HasSubstr("no-such-program"));
  EXPECT_EQ(missing.exit.code, 127);
  EXPECT_EQ(run(command({"/etc/passwd"})).exit.code, 126);
  EXPECT_EQ(run(shell("exit 127")).reason(), "");
}

TEST_P(RunContract, AClosedDirectoryOnPathDoesNotHideWhyACommandFailed) {
  const auto code_of = [&](const char* program) {
    Launch launch = command({program});
    launch.setup = {"/bin/sh", "-c", "/bin/mkdir -p -m 0 closed && : > not-executable"};
    launch.environment = {{"PATH", "closed:."}};
    return run(std::move(launch)).exit.code;
  };
  EXPECT_EQ(code_of("absent"), 127);
  EXPECT_EQ(code_of("not-executable"), 126);
  std::error_code only_on_the_host;
  fs::remove(context_.home / "agents/default/default/closed", only_on_the_host);
}

TEST_P(RunContract, DoesNotInheritTheWorkersCapabilities) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  ASSERT_EQ(::syscall(SYS_capget, &header, sets.data()), 0);
  SKIP_UNLESS((sets[0].permitted & CAP_TO_MASK(CAP_NET_ADMIN)) != 0, "needs root");
  // Capabilities belong to a thread, and end with it.
  const std::jthread privileged([&] {
    sets[0].inheritable = CAP_TO_MASK(CAP_NET_ADMIN);
    ASSERT_EQ(::syscall(SYS_capset, &header, sets.data()), 0);
    ASSERT_EQ(::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_ADMIN, 0, 0), 0);
    EXPECT_EQ(output_of("grep -E '^Cap(Inh|Amb)' /proc/self/status"),
              "CapInh:\t0000000000000000\nCapAmb:\t0000000000000000\n");
  });
}

TEST_P(RunContract, EndsWithItsMainProcess) {
  const Runaway runaway;
  const Ended ended = run(shell(runaway.script()));
  EXPECT_EQ(ended.out, "up\n");
  EXPECT_EQ(ended.exit.code, 0);
  EXPECT_FALSE(runaway.alive());
}

TEST_P(RunContract, TerminateReachesAGrandchildInAnotherSession) {
  TestRun started(isolation(), shell(R"(
    trap : TERM
    (setsid sh -c 'trap "echo grandchild; exit" TERM; echo up; while :; do sleep 1 & wait; done' &) |
      (trap '' TERM; echo up; cat) &
    while ! wait; do :; done)"));
  ASSERT_EQ(started.line(), "up");
  ASSERT_EQ(started.line(), "up");
  started.execution().terminate();
  EXPECT_EQ(started.line(), "grandchild");
  started.execution().kill();
  started.finish();
}

TEST_P(RunContract, TerminateIsNotLostOnARunThatIsJustStarting) {
  for (int attempt = 0; attempt < (is_container(GetParam().kind) ? 3 : 10); ++attempt) {
    TestRun started(isolation(), command({"sleep", "300"}));
    started.execution().terminate();
    EXPECT_EQ(started.finish().exit.code, 128 + SIGTERM);
  }
}

TEST_P(RunContract, KillEndsWhatIgnoresTerminate) {
  const Runaway runaway;
  TestRun started(isolation(), shell("trap '' TERM; " + runaway.script() + "; sleep 300"));
  ASSERT_EQ(started.line(), "up");
  started.execution().terminate();
  EXPECT_TRUE(runaway.alive());
  started.execution().kill();
  EXPECT_EQ(started.finish().exit.code, 128 + SIGKILL);
  EXPECT_FALSE(runaway.alive());
}

TEST_P(RunContract, DroppingARunEndsIt) {
  const Runaway runaway;
  {
    TestRun started(isolation(), shell(runaway.script() + "; sleep 300"));
    ASSERT_EQ(started.line(), "up");
    EXPECT_TRUE(runaway.alive());
  }
  EXPECT_FALSE(runaway.alive());
}

TEST_P(RunContract, OutlivesTheThreadThatStartedIt) {
  Isolation& shared = isolation();
  std::vector<std::future<TestRun>> starts;
  starts.reserve(8);
  for (int index = 0; index < 8; ++index) {
    starts.push_back(
        std::async(std::launch::async, [&] { return TestRun(shared, shell("echo up; sleep 300")); }));
  }
  for (auto& start : starts) {
    TestRun started = start.get();
    EXPECT_EQ(started.line(), "up");
    started.execution().terminate();
    EXPECT_EQ(started.finish().exit.code, 128 + SIGTERM);
  }
}

TEST_P(RunContract, VariablesReachTheTaskAndNoProgramBeforeIt) {
  const std::string secret = RunId::generate().str();
  Launch launch = shell("echo $SECRET; while :; do :; done");
  launch.environment = {{"SECRET", secret}};
  TestRun started(isolation(), std::move(launch));
  EXPECT_EQ(started.line(), secret);
  EXPECT_EQ(processes_showing(secret, "cmdline").size(), 0U);
  EXPECT_EQ(processes_showing(secret, "environ").size(), 1U);
}

TEST_P(RunContract, MemoryIsLimitedOrRefused) {
  const auto filling = [&](const char* size) {
    Launch launch = command({"dd", "if=/dev/zero", "of=/dev/null", "count=1", fmt::format("bs={}", size)});
    launch.limits.memory = 64 * kMiB;
    return launch;
  };
  if (!isolation().support().limits_memory) {
    SKIP_UNLESS(!GetParam().as_root, "needs a memory cgroup");
    EXPECT_THAT(refusal_of(filling("8M")).message, HasSubstr("cannot enforce `memory`"));
    return;
  }
  EXPECT_EQ(run(filling("8M")).exit.code, 0);
  const Ended ended = run(filling("200M"));
  EXPECT_EQ(ended.reason(), "out_of_memory");
  EXPECT_THAT(ended.message(), HasSubstr("memory = 64"));
}

TEST_P(RunContract, CpuIsLimitedOrRefused) {
  Launch launch = command({"timeout", "3", "sh", "-c", "while :; do :; done"});
  launch.limits.cpus = 0.01;
  if (!isolation().support().limits_cpus) {
    SKIP_UNLESS(!GetParam().as_root, "needs a cpu cgroup");
    EXPECT_THAT(refusal_of(std::move(launch)).message, HasSubstr("cannot enforce `cpus`"));
    return;
  }
  const Ended ended = run(std::move(launch));
  ASSERT_EQ(ended.exit.notices.size(), 1U);
  EXPECT_THAT(ended.exit.notices[0], HasSubstr("cpus = 0.01"));
}

TEST_P(RunContract, AKilledWorkerTakesItsRunsAlong) {
  HoldingWorker worker(context_, GetParam().kind, worker_toml(subnet_));
  ASSERT_TRUE(worker.run_is_alive());
  worker.kill();
  EXPECT_TRUE(
      test::eventually([&] { return !worker.run_is_alive() && cgroups_of(context_.worker).empty(); }));
  if (!is_container(GetParam().kind)) return;
  EXPECT_TRUE(
      test::eventually([&] { return test::docker_objects("container", context_.worker.str()).empty(); }));
  isolation().remove_leftovers();  // Its copy of the init.
}

TEST_P(RunContract, RemovesItsOwnLeftoversAndNoOtherWorkers) {
  HostContext other = context_;
  other.worker = WorkerId::generate();
  std::optional<test::EgressSubnet> other_subnet;
  if (subnet_) other_subnet.emplace();
  HoldingWorker neighbour(other, GetParam().kind, worker_toml(other_subnet));
  const std::vector<fs::path> neighbours_cgroups = cgroups_of(other.worker);
  HoldingWorker earlier(context_, GetParam().kind, worker_toml(subnet_));
  ASSERT_TRUE(earlier.run_is_alive());
  earlier.kill_with_launcher();

  isolation().remove_leftovers();
  EXPECT_TRUE(test::eventually([&] { return !earlier.run_is_alive(); }));
  EXPECT_TRUE(cgroups_of(context_.worker).empty());
  EXPECT_TRUE(neighbour.run_is_alive());
  EXPECT_EQ(cgroups_of(other.worker), neighbours_cgroups);

  neighbour.kill();
  EXPECT_TRUE(
      test::eventually([&] { return !neighbour.run_is_alive() && cgroups_of(other.worker).empty(); }));
  if (!is_container(GetParam().kind)) return;
  EXPECT_EQ(test::docker_objects("volume", other.worker.str()).size(), 1U);
  remove_all_of(Engine(other.environment), other.worker);
}

TEST_P(RunContract, AKilledLauncherOrContainerLeavesNothingAndIsReported) {
  const Runaway runaway;
  TestRun started(isolation(), shell(runaway.script() + "; sleep 300"));
  ASSERT_EQ(started.line(), "up");
  if (is_container(GetParam().kind)) {
    test::must_run({"docker", "kill", test::docker_objects("container", context_.worker.str()).at(0)});
    EXPECT_EQ(started.finish().reason(), "engine_error");
  } else {
    ASSERT_TRUE(signal_pidfd(started.execution().ended_fd(), SIGKILL));
    EXPECT_EQ(started.finish().reason(), "worker_error");
  }
  EXPECT_FALSE(runaway.alive());
}

class HostRun : public IsolationTest {};
INSTANTIATE_TEST_SUITE_P(, HostRun, testing::ValuesIn(subjects({Kind::host})),
                         testing::PrintToStringParamName());

TEST_P(HostRun, StartsInItsAgentsHomeWhichIsKept) {
  const auto as_agent = [&](const char* agent, const char* script) {
    Launch launch = shell(script);
    launch.company = CompanyId::parse("acme");
    launch.environment = {{"TRIMUS_AGENT_ID", agent}};
    return launch;
  };
  EXPECT_EQ(run(as_agent("coder", "pwd; touch note")).out, (context_.home / "agents/acme/coder\n").native());
  EXPECT_EQ(run(as_agent("coder", "ls")).out, "note\n");
  EXPECT_EQ(run(as_agent("other", "ls")).out, "");
  for (const char* agent : {"..", "../x", "/tmp"}) {
    EXPECT_THAT(refusal_of(as_agent(agent, "true")).message, HasSubstr("cannot name a directory")) << agent;
  }
}

TEST_P(HostRun, InheritsTheEnvironmentLessTheWorkersOwnSettings) {
  context_.environment.insert({{"EDITOR", "vi"}, {"DATABASE_URL", "db"}, {"TRIMUS_TOKEN", "token"}});
  Launch launch = shell("echo $EDITOR,$DATABASE_URL,$TRIMUS_TOKEN,$TRIMUS_TASK_ID");
  launch.environment = {{"TRIMUS_TASK_ID", "task"}};
  EXPECT_EQ(run(std::move(launch)).out, "vi,,,task\n");
}

}  // namespace
}  // namespace trimus::worker
