// The decisions that need no kernel: settings, arguments and verdicts.

#include <cerrno>
#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "tests/support/expectations.h"
#include "worker/isolation/native/native_sandbox.h"
#include "worker/isolation/sandbox_policy.h"

namespace trimus::worker {
namespace {

using testing::HasSubstr;

SandboxConfig config_from(const char* toml) {
  const Json table = parse_document(toml);
  return read_keys(SandboxConfig::table(), Field(table, "sandbox"));
}

TEST(SandboxConfig, TidiesPaths) {
  const SandboxConfig config =
      config_from("read_only_paths = [' /opt//a/ ']\npath = '/opt/a/bin'\nuser = 'jobs'");
  EXPECT_EQ(config.read_only_paths.at(0).native(), "/opt/a");
  EXPECT_EQ(config.path.at(0).native(), "/opt/a/bin");
  EXPECT_EQ(config.user, "jobs");
}

TEST(SandboxConfig, RefusesWhatWouldUndoTheSandbox) {
  const std::pair<const char*, const char*> cases[] = {
      {"read_only_paths = ['/']", "whole file system"},
      {"read_only_paths = ['/opt/..']", "whole file system"},
      {"read_only_paths = ['/proc/1']", "/proc"},
      {"read_only_paths = ['/etc/']", "settings or sockets"},
      {"read_only_paths = ['/etc/gitconfig', '/devices']", "(accepted)"},
      {"read_only_paths = ['opt']", "absolute"},
      {"path = ['/a:/b']", "colon"},
      {"runtime = 'chroot'", "sandbox.runtime"},
      {"readonly_paths = []", "read_only_paths"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(test::complaint_of([&] { config_from(c.first); }), HasSubstr(c.second)) << c.first;
  }
}

TEST(SandboxPolicy, BecomesBubblewrapArgumentsInASafeOrder) {
  const BubblewrapCall call = bubblewrap_call(
      {.mounts = {{"/from", "/tmp/to"}}, .tmp_size = 1, .shm_size = 2, .seccomp_filter = "filter"});
  const std::string line = join(call.arguments, " ");
  std::size_t at = 0;
  for (const char* part :
       {"--unshare-user", "--disable-userns", "--cap-drop ALL", "--seccomp 6", "--size 2 --tmpfs /dev/shm",
        "--size 1 --tmpfs /tmp", "--ro-bind /from /tmp/to", "--remount-ro /dev --remount-ro / --"}) {
    at = line.find(part, at);
    ASSERT_NE(at, std::string::npos) << part << " in " << line;
  }
  EXPECT_EQ(call.inputs, (std::map<int, std::string>{{6, "filter"}}));
}

TEST(SandboxPolicy, TheTasksVariablesWin) {
  const Environment environment = sandbox_environment({"/a", "/b"}, {{"HOME", "/tmp/home"}});
  EXPECT_EQ(environment.at("HOME"), "/tmp/home");
  EXPECT_TRUE(environment.at("PATH").starts_with("/a:/b:/usr/local/sbin:"));
}

TEST(SandboxRemedy, FollowsFromTheHostsSettings) {
  const struct {
    const char* failure;
    std::string setting;
    const char* value;
    const char* remedy;
  } cases[] = {
      {"No space left on device", "user/max_user_namespaces", "0\n", "user.max_user_namespaces"},
      {"Operation not permitted", "kernel/unprivileged_userns_clone", "0\n", "unprivileged_userns_clone=1"},
      {"Permission denied", "kernel/apparmor_restrict_unprivileged_userns", "1\n", "AppArmor"},
      {"Operation not permitted", "kernel/apparmor_restrict_unprivileged_userns", "0\n", "container"},
  };
  for (const auto& c : cases) {
    const auto read = [&](const char* setting) { return setting == c.setting ? c.value : ""; };
    EXPECT_THAT(sandbox_remedy(c.failure, read), HasSubstr(c.remedy));
  }
  EXPECT_EQ(sandbox_remedy("something else", [](const char*) { return ""; }), "");
}

TEST(LauncherPlan, SurvivesItsArguments) {
  const LauncherPlan plan{.private_network = true,
                          .cgroup_v2 = true,
                          .cgroups = {"/a=b"},
                          .account = Account{1, 2},
                          .staged = {"/c d"},
                          .program = {"bwrap", "--", "init"}};
  EXPECT_TRUE(LauncherPlan::from_argv(plan.to_argv()) == plan);
  EXPECT_THROW(LauncherPlan::from_argv({"launcher", "run"}), std::invalid_argument);
  EXPECT_THROW(LauncherPlan::from_argv(LauncherPlan{}.to_argv()), std::invalid_argument);
}

TEST(Cgroup, LimitsBecomeSettingsThatCloseTheWayIntoSwap) {
  const auto written = [](const ResourceLimits& limits, bool v2) {
    std::string text;
    for (const CgroupSetting& setting : cgroup_settings(limits, 2, v2))
      text += setting.file + "=" + setting.value + ";";
    return text;
  };
  const ResourceLimits limits{.memory = 4096, .cpus = 1.5, .pids_limit = 10};
  EXPECT_EQ(written(limits, true), "pids.max=12;memory.max=4096;memory.swap.max=0;cpu.max=150000 100000;");
  EXPECT_EQ(written(limits, false),
            "pids.max=12;memory.limit_in_bytes=4096;memory.memsw.limit_in_bytes=4096;memory.swappiness=0;"
            "cpu.cfs_period_us=100000;cpu.cfs_quota_us=150000;");
  EXPECT_EQ(written({.cpus = 0.001, .pids_limit = UINT64_MAX}, true),
            "pids.max=4194304;cpu.max=1000 100000;");
  EXPECT_EQ(written({}, true), "");
}

TEST(Cgroup, IsFoundInEachLayout) {
  const std::string v2 = "1 0 0:1 / /cg rw shared:1 - cgroup2 cgroup2 rw\n";
  const struct {
    const char* why;
    const char* membership;
    std::string mounts;
    bool v2;
    const char* cpu;
  } cases[] = {
      {"v2", "0::/system.slice/a:b.service\n", v2, true, "/cg/system.slice/a:b.service"},
      {"hybrid", "2:cpu,cpuacct:/a\n0::/b\n", v2 + "2 0 0:2 / /v1 rw - cgroup cgroup rw,cpu,cpuacct\n", false,
       "/v1/a"},
      {"a subtree", "2:cpu:/box\n", "2 0 0:2 /box /c\\040g rw - cgroup cgroup rw,cpu\n", false, "/c g"},
      {"another subtree", "2:cpu:/box\n", "2 0 0:2 /other /cg rw - cgroup cgroup rw,cpu\n", false, ""},
      {"a similar name", "2:cpuset:/\n", "2 0 0:2 / /cg rw - cgroup cgroup rw,cpuset\n", false, ""},
      {"not mounted", "0::/\n", "", false, ""},
  };
  for (const auto& c : cases) {
    CgroupPaths paths = locate_cgroup(c.membership, c.mounts);
    EXPECT_EQ(paths.v2, c.v2) << c.why;
    EXPECT_EQ(paths.directories[Controller::cpu].native(), c.cpu) << c.why;
  }
}

TEST(Verdict, BlamesALimitOnlyForAFailure) {
  const ExitContext context{
      .limits = {.memory = kGiB, .cpus = 1, .pids_limit = 5, .tmp_size = kMiB, .shm_size = kMiB}};
  using init::ExitReport;
  const struct {
    const char* why;
    init::Report report;
    const char* reason;
    std::size_t notices;
  } cases[] = {
      {"success", {.end = ExitReport{}}, "", 0},
      {"a plain failure", {.end = ExitReport{.code = 1}}, "", 0},
      {"success in spite of limits", {{.memory = true, .tmp = true}, ExitReport{}}, "", 2},
      {"memory before /tmp", {{.memory = true, .tmp = true}, ExitReport{.code = 137}}, "out_of_memory", 1},
      {"the init was the victim", {.met = {.memory = true}}, "out_of_memory", 0},
      {"killed by the worker", {}, "", 0},
      {"a refused fork",
       {init::LimitsMet().with({.refused_forks = 1}), ExitReport{.code = 2}},
       "pids_limit",
       0},
      {"a limit in setup", {{.shm = true}, ExitReport{.code = 1, .in_setup = true}}, "shm_size", 0},
      {"no setup program",
       {.end = ExitReport{.code = 127, .start_error = ENOENT, .in_setup = true}},
       "setup_failed",
       0},
      {"the host cannot fork", {.end = ExitReport{.code = 126, .start_error = EAGAIN}}, "worker_error", 0},
      {"slight throttling", {.end = ExitReport{}, .throttled = std::chrono::milliseconds(5)}, "", 0},
      {"long throttling", {.end = ExitReport{}, .throttled = std::chrono::seconds(5)}, "", 1},
  };
  for (const auto& c : cases) {
    const Exit exit = explain_exit(context, c.report);
    EXPECT_EQ(exit.failure.value_or(Failure{}).reason, c.reason) << c.why;
    EXPECT_EQ(exit.notices.size(), c.notices) << c.why;
  }
}

}  // namespace
}  // namespace trimus::worker
