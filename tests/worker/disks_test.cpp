#include "worker/host/disks.h"

#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "shared/text/units.h"
#include "tests/support/expectations.h"

namespace trimus::worker {
namespace {

using test::complaint_of;
using testing::HasSubstr;

DiskConfig config_of(const char* json) {
  const Json table = parse_json(json);
  return read_keys(DiskConfig::table(), Field(table, "disk"));
}

TEST(Disks, PauseAtTheFloorAndResumeAQuarterAboveIt) {
  const DiskConfig stated = config_of(R"({"min_free_space": "100m", "min_free_inodes": 400})");
  const DiskConfig off = config_of(R"({"min_free_space": 0, "min_free_inodes": 0})");
  const DiskConfig endless{.min_free_space = UINT64_MAX};
  const struct {
    const char* why;
    DiskConfig config;
    DiskRoom room;
    bool pauses;
    bool stays_paused;
  } cases[] = {
      {"under the floor", stated, {kGiB, 100 * kMiB - 1}, true, true},
      {"on the floor", stated, {kGiB, 100 * kMiB}, false, true},
      {"a quarter above", stated, {kGiB, 125 * kMiB}, false, false},
      {"too few inodes", stated, {kGiB, kGiB, 9000, 399}, true, true},
      {"just enough inodes", stated, {kGiB, kGiB, 9000, 499}, false, true},
      {"plenty of inodes", stated, {kGiB, kGiB, 9000, 500}, false, false},
      {"no limits, as ramfs reports", stated, {}, false, false},
      {"no floor", off, {kGiB, 0, 9000, 0}, false, false},
      {"a floor that would overflow", endless, {1000 * kGiB, 1000 * kGiB}, true, true},
      {"a large disk's default is 1 GiB", {}, {1000 * kGiB, kGiB}, false, true},
      {"a small disk's is a twentieth", {}, {200 * kMiB, 10 * kMiB}, false, true},
      {"a tiny disk's is 2 MiB", {}, {8 * kMiB, 2 * kMiB - 1}, true, true},
      {"the default for inodes", {}, {kGiB, kGiB, 1'000'000, 9999}, true, true},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(shortage_of("/state", c.room, c.config, DiskMark::floor).has_value(), c.pauses) << c.why;
    EXPECT_EQ(shortage_of("/state", c.room, c.config, DiskMark::resume).has_value(), c.stays_paused) << c.why;
  }
}

TEST(Disks, AShortageNamesThePlaceAndTheSettingInWordsThatDoNotChange) {
  const DiskConfig config{.min_free_space = 100 * kMiB};
  const auto first = shortage_of("/state", {kGiB, 99 * kMiB}, config, DiskMark::floor).value();
  const auto later = shortage_of("/state", {kGiB, 5 * kMiB}, config, DiskMark::resume).value();
  EXPECT_EQ(
      first.why,
      "the disk of /state fell below 100 MiB free (disk.min_free_space in worker.toml); tasks are taken "
      "again at 125 MiB");
  EXPECT_EQ(later.why, first.why);
  EXPECT_EQ(later.missing_bytes, 120 * kMiB);
}

TEST(Disks, ADirectoryThatIsYetToBeMadeIsMeasuredWhereItWillLie) {
  const TemporaryDirectory home;
  EXPECT_GT(DiskRoom::at(home.path()).total_bytes, 0U);
  EXPECT_EQ(DiskRoom::at(home.path() / "not/yet").total_bytes, DiskRoom::at(home.path()).total_bytes);
}

TEST(Disks, SettingsThatCannotBeMeantAreRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"min_free_space": 5})", "disk.min_free_space: must be at least 1 MiB"},
      {R"({"min_free_space": "lots"})", "disk.min_free_space"},
      {R"({"min_free_inodes": -1})", "disk.min_free_inodes"},
      {R"({"min_free_spaec": "1g"})", R"(did you mean "min_free_space")"},
      {R"({"paths": ["docker"]})", "must be an absolute path"},
      {R"({"paths": ["/var/lib/docker"], "min_free_space": " 1.5 GB "})", "(accepted)"},
  };
  for (const auto& c : cases) EXPECT_THAT(complaint_of([&] { config_of(c.first); }), HasSubstr(c.second));
}

TEST(Disks, OnlyTheWorkersOwnFailureToWriteIsNamedDiskFull) {
  const auto renamed = [](const char* word, const char* message) {
    Outcome outcome{.state = State::failed, .failure = Failure{word, message}};
    name_full_disk(outcome);
    return outcome.failure->reason;
  };
  EXPECT_EQ(renamed(reason::kWorkspaceUnavailable, "cannot write: No space left on device"), "disk_full");
  EXPECT_EQ(renamed(reason::kWorkerError, "cannot write: Disk quota exceeded"), "disk_full");
  EXPECT_EQ(renamed(reason::kWorkspaceUnavailable, "no such repository"), "workspace_unavailable");
  EXPECT_EQ(renamed(reason::kAgentError, "No space left on device"), "agent_error");
}

}  // namespace
}  // namespace trimus::worker
