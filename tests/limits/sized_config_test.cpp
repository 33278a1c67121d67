#include "worker/settings/sized_config.h"

#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::worker {
namespace {

using testing::HasSubstr;

const Machine kLargeMachine{.cpus = 64, .memory = 256 * kGiB};

WorkerConfig loaded(const std::string& toml, const Flags& flags = {},
                    const Machine& machine = kLargeMachine) {
  const TemporaryDirectory home;
  replace_file(home.path() / "worker.toml", toml);
  return WorkerConfig::load(flags, {{"TRIMUS_HOME", home.path()}}, machine);
}

TEST(SizedConfig, FollowsTheMachineAndNeedsNoCgroup) {
  const struct {
    Machine machine;
    std::uint64_t pids;
    std::uint64_t scratch;
  } cases[] = {
      {{.cpus = 1, .memory = 512 * kMiB, .max_processes = 1800}, 900, 128 * kMiB},
      {{.cpus = 4, .memory = 4 * kGiB}, 1024, 512 * kMiB},
      {{.cpus = 8, .memory = 512 * kGiB}, 2048, 4 * kGiB},
      {kLargeMachine, 16384, kGiB},
      {{.cpus = 256, .memory = 256 * kGiB}, 16384, 512 * kMiB},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(loaded(sized_config(c.machine), {}, c.machine).defaults,
              (ResourceLimits{.pids_limit = c.pids, .tmp_size = c.scratch, .shm_size = c.scratch}))
        << c.machine.cpus;
  }
  EXPECT_EQ(loaded(sized_config(kLargeMachine) + "slots = 3\n").slots, 3);
}

TEST(SizedConfig, TheFlagFillsOnlyWhatTheFileLeavesOut) {
  const Flags sized{{"--sizes", "machine"}};
  EXPECT_EQ(loaded("", sized).defaults, loaded(sized_config(kLargeMachine)).defaults);
  EXPECT_EQ(loaded("", sized, {.cpus = 2, .memory = 8 * kGiB}).slots, 4);
  EXPECT_EQ(loaded("defaults.tmp_size = '1m'\nceilings.pids_limit = 50", sized).defaults,
            (ResourceLimits{.pids_limit = 50, .tmp_size = kMiB, .shm_size = kGiB}));
  EXPECT_EQ(loaded("defaults.pids_limit = 20000", sized).ceilings.pids_limit, 20000U);
  EXPECT_EQ(loaded("").defaults.pids_limit, 100U);
  EXPECT_THAT(test::complaint_of([] { loaded("", {{"--sizes", "large"}}); }), HasSubstr("--sizes"));
}

TEST(SizedConfig, HidesTheSystemsFileOnlyOnceItIsEdited) {
  const TemporaryDirectory home;
  const fs::path own = home.path() / "worker.toml";
  const fs::path system = home.path() / "system.toml";
  const auto found = [&] { return find_config_file({}, {{"TRIMUS_HOME", home.path()}}, system); };
  EXPECT_EQ(found(), std::nullopt);
  const std::string text = sized_config(kLargeMachine);
  replace_file(own, text);
  EXPECT_EQ(found(), own);
  replace_file(system, "");
  EXPECT_EQ(found(), system);
  for (const std::string& edited : {text + "slots = 1\n", "slots = 1\n" + text, std::string()}) {
    replace_file(own, edited);
    EXPECT_EQ(found(), own) << edited;
  }
}

TEST(SizedConfig, JoinWritesItUnlessTheWorkerHasSettings) {
  test::Instance instance;
  const test::WorkerHost& configured = instance.enrol_worker({.name = "configured", .config = "slots = 7"});
  EXPECT_THAT(read_file(configured.home() / "worker.toml"), testing::EndsWith("slots = 7"));

  const test::WorkerHost fresh({});
  fs::remove(fresh.home() / "worker.toml");
  const Json invitation = instance.json({"worker", "invite"});
  const CommandResult joined = fresh.call({"join", invitation["url"], "--fingerprint",
                                           invitation["fingerprint"], "--secret", invitation["secret"]});
  EXPECT_THAT(joined.out, HasSubstr("sized to this machine")) << joined.err;
  EXPECT_EQ(read_file(fresh.home() / "worker.toml"), fresh.call({"sized-config"}).out);
  EXPECT_GE(loaded(read_file(fresh.home() / "worker.toml"), {}, Machine::measure()).defaults.pids_limit,
            1024U);
}

}  // namespace
}  // namespace trimus::worker
