#include "worker/settings/config.h"

#include "shared/os/files.h"
#include "tests/support/expectations.h"
#include "worker/host/identity.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;
using test::complaint_of;
using testing::HasSubstr;

WorkerConfig load(const std::string& toml, Environment environment = {}, const Flags& flags = {}) {
  const TemporaryDirectory home;
  replace_file(home.path() / "worker.toml", toml);
  environment["TRIMUS_HOME"] = home.path();
  return WorkerConfig::load(flags, environment, {.cpus = 8, .memory = 16 * kGiB});
}

TEST(WorkerConfig, DefaultsAreClosedAndSizedToTheMachine) {
  const WorkerConfig config = load("");
  EXPECT_EQ(config.local_adapters, LocalAdapters::deny);
  EXPECT_EQ(config.slots, 8);
  EXPECT_EQ(config.defaults,
            (ResourceLimits{.pids_limit = 100, .tmp_size = 64 * kMiB, .shm_size = 64 * kMiB}));
  EXPECT_EQ(config.ceilings.memory, 16 * kGiB);
}

TEST(WorkerConfig, ReadsValuesAsPeopleWriteThem) {
  const WorkerConfig config = load(
      "\xEF\xBB\xBFtags = [' GPU ', 'region=eu']\r\nslots = '3'\r\nadapters = ['Sandbox']\r\ngrace_seconds = "
      "'2m'\r\n"
      "[defaults]\r\nmemory = '512m'\r\n[ceilings]\r\ntimeout_seconds = '1h'\r\n",
      {{"TRIMUS_LOCAL_ADAPTERS", " Warn "}});
  EXPECT_EQ(config.tags, (TagSet{"gpu", "region=eu"}));
  EXPECT_EQ(config.slots, 3);
  EXPECT_EQ(config.adapters, std::set{Adapter::sandbox});
  EXPECT_EQ(config.runs.grace, 120s);
  EXPECT_EQ(config.defaults.memory, 512 * kMiB);
  EXPECT_EQ(config.timeout_ceiling, 3600s);
  EXPECT_EQ(config.local_adapters, LocalAdapters::warn);
}

TEST(WorkerConfig, AFlagBeatsAVariableWhichBeatsTheFile) {
  const std::string file = "slots = 1\ntags = ['file']\ndefaults.pids_limit = 10";
  const Environment variables{
      {"TRIMUS_WORKER_SLOTS", "2"}, {"TRIMUS_WORKER_TAGS", "a,b"}, {"TRIMUS_SANDBOX_PIDS_LIMIT", "20"}};
  const WorkerConfig from_variables = load(file, variables);
  EXPECT_EQ(from_variables.slots, 2);
  EXPECT_EQ(from_variables.tags, (TagSet{"a", "b"}));
  EXPECT_EQ(from_variables.defaults.pids_limit, 20U);
  const WorkerConfig from_flags = load(file, variables, {{"--tag", "flag"}, {"--slots", "3"}});
  EXPECT_EQ(from_flags.slots, 3);
  EXPECT_EQ(from_flags.tags, TagSet{"flag"});
}

TEST(WorkerConfig, RepeatsOfAFlagAddUp) {
  EXPECT_EQ(load("", {}, {{"--tag", "a,b"}, {"--tag", "c"}}).tags, (TagSet{"a", "b", "c"}));
}

TEST(WorkerConfig, AStatedCeilingBindsATaskThatAsksForNothing) {
  const WorkerConfig config = load("ceilings = { memory = '1g', pids_limit = 50 }");
  EXPECT_EQ(config.defaults.memory, kGiB);
  EXPECT_EQ(config.defaults.pids_limit, 50U);
}

TEST(WorkerConfig, NoTaskMayAskForMoreMemoryThanAllTogether) {
  EXPECT_EQ(load("").total_memory, load("").ceilings.memory);
  EXPECT_EQ(load("ceilings.memory = '1g'").total_memory, load("").total_memory);
  EXPECT_EQ(load("ceilings.memory = '9000g'").total_memory, 9000 * kGiB);
  EXPECT_EQ(load("total_memory = '2g'").ceilings.memory, 2 * kGiB);
  EXPECT_THROW(load("total_memory = '2g'\nceilings.memory = '3g'"), InvalidInput);
}

TEST(WorkerConfig, EachKindOfRunHasItsOwnPidsVariable) {
  const WorkerConfig sandbox = load("", {{"TRIMUS_SANDBOX_PIDS_LIMIT", "20"}});
  EXPECT_EQ(sandbox.docker_defaults.pids_limit, 100U);
  const WorkerConfig docker = load("defaults.pids_limit = 10", {{"TRIMUS_DOCKER_PIDS_LIMIT", "5000"}});
  EXPECT_EQ(docker.defaults.pids_limit, 10U);
  EXPECT_EQ(docker.docker_defaults.pids_limit, 5000U);
  EXPECT_EQ(docker.ceilings.pids_limit, 5000U);
}

TEST(WorkerConfig, SecurityOptionsMakeDockerTheDefaultRuntime) {
  const TemporaryDirectory directory;
  replace_file(directory.path() / "profile.json", "{ \"defaultAction\": \"SCMP_ACT_ERRNO\" }\n");
  const Environment variables{{"TRIMUS_DOCKER_SECURITY_OPTS",
                               "apparmor=agents, seccomp=" + (directory.path() / "profile.json").native()}};
  EXPECT_EQ(load("", variables).docker.security_options,
            (std::vector<std::string>{"apparmor=agents", R"(seccomp={"defaultAction":"SCMP_ACT_ERRNO"})"}));
  EXPECT_EQ(load("", variables).sandbox.runtime, SandboxRuntime::docker);
  EXPECT_EQ(load("sandbox.runtime = 'native'", variables).sandbox.runtime, SandboxRuntime::native);
  EXPECT_EQ(load("").sandbox.runtime, SandboxRuntime::native);
  EXPECT_TRUE(load("").docker.images.empty());
}

TEST(WorkerConfig, AComplaintNamesWhatIsWrong) {
  const struct {
    const char* toml;
    Environment environment;
    Flags flags;
    const char* complaint;
  } cases[] = {
      {"slot = 2", {}, {}, "\"slots\""},
      {"slots = 0", {}, {}, "worker.toml: slots"},
      {"'' = 1", {}, {}, "unknown key"},
      {"'ceilings.memory' = '1g'", {}, {}, "unknown key"},
      {"ceilings = 1", {}, {}, "ceilings: expected an object"},
      {"slots = ", {}, {}, "line 1"},
      {"adapters = []", {}, {}, "at least one"},
      {"adapters = ['sandbx']", {}, {}, "\"sandbox\""},
      {"max_log_size = 256", {}, {}, "with a unit"},
      {"defaults.memroy = '1g'", {}, {}, "\"memory\""},
      {"defaults.memory = '2g'\nceilings.memory = '1g'", {}, {}, "ceilings.memory"},
      {"", {{"TRIMUS_LOCAL_ADAPTERS", "yes"}}, {}, "TRIMUS_LOCAL_ADAPTERS: must be deny, warn or allow"},
      {"ceilings.pids_limit = 50", {{"TRIMUS_SANDBOX_PIDS_LIMIT", "60"}}, {}, "TRIMUS_SANDBOX_PIDS_LIMIT"},
      {"ceilings.pids_limit = 50", {{"TRIMUS_DOCKER_PIDS_LIMIT", "60"}}, {}, "TRIMUS_DOCKER_PIDS_LIMIT"},
      {"docker.image = ['*']", {}, {}, "\"images\""},
      {"docker.images = ['-v']", {}, {}, "worker.toml: docker.images"},
      {"docker.networks = ['container:other']", {}, {}, "docker.networks"},
      {"docker.egress_subnet = 'fd00::/64'", {}, {}, "IPv4"},
      {"", {{"TRIMUS_DOCKER_SECURITY_OPTS", "no-new-privileges=false"}}, {}, "would undo"},
      {"", {{"TRIMUS_DOCKER_SECURITY_OPTS", "seccomp=/nonexistent.json"}}, {}, "/nonexistent.json"},
      {"", {{"TRIMUS_EGRESS_DNS_DEFAULT", "resolver"}}, {}, "TRIMUS_EGRESS_DNS_DEFAULT"},
      {"", {}, {{"--slots", "many"}}, "--slots"},
      {"", {}, {{"--url", "http://coordinator.example"}}, "--url"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(complaint_of([&] { load(c.toml, c.environment, c.flags); }), HasSubstr(c.complaint))
        << c.toml;
  }
}

TEST(WorkerConfig, ANamedFileMustExist) {
  EXPECT_ANY_THROW(load("", {}, {{"--config", "/nonexistent/worker.toml"}}));
}

TEST(Identity, ADamagedOrNewerFileIsNamed) {
  const TemporaryDirectory directory;
  const fs::path file = directory.path() / "identity.json";
  replace_file(file, R"({"version": 2})");
  EXPECT_THAT(complaint_of([&] { Identity::load(file); }), HasSubstr("upgrade"));
  replace_file(file, "{");
  EXPECT_THAT(complaint_of([&] { Identity::load(file); }), HasSubstr(file.string()));
}

}  // namespace
}  // namespace trimus::worker
