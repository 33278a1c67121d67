// The short fault run, and proof that the harness sees a leak and leaves none of its own.
#include <fcntl.h>

#include "shared/os/files.h"
#include "tests/faults/campaign.h"
#include "tests/faults/checker.h"
#include "tests/faults/fleet.h"
#include "tests/faults/summary.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"
#include "tests/support/test_image.h"
#include "worker/isolation/cgroup_parent.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::faults {
namespace {

using test::eventually;
using test::must_run;
using testing::Contains;
using testing::IsEmpty;
using testing::StartsWith;

class Harness : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    SKIP_UNLESS(test::docker_is_usable(), "needs Docker");
  }
};
using HarnessSerial = Harness;

TEST_F(HarnessSerial, AShortRunUnderEveryKindOfFaultBreaksNoPromise) {
  History history = run_campaign({.seed = 1, .tasks = 800, .faults = 36, .workers = 4});
  for (const auto& [rule, detail] : check(history)) ADD_FAILURE() << rule << ": " << detail;
  EXPECT_EQ(history.tasks.size(), 800U);
  std::size_t bit = 0;
  for (const auto& [kind, tally] : tally_faults(history)) bit += tally.bit;
  EXPECT_GE(bit, 24U) << summarise(history);
  std::set<Part> bitten;
  for (const InflictedFault& inflicted : history.faults) {
    if (inflicted.bites > 0) bitten.insert(part_struck_by(inflicted.fault.kind));
  }
  EXPECT_THAT(bitten, testing::IsSupersetOf({Part::disk, Part::link, Part::tap})) << summarise(history);

  EXPECT_GE(std::ranges::count(history.executions, true, &Execution::edited), 80) << summarise(history);
  EXPECT_GE(history.stored_bytes.blobs.size(), 10U) << summarise(history);

  // The checker is as strict with a real history as with a small one.
  history.executions.push_back(history.executions.at(400));
  EXPECT_THAT(check(history), Contains(testing::Field(&Violation::rule, "promise 2: a run started twice")));
}

TEST_F(HarnessSerial, KillingThreeCoordinatorsInTurnAndCrashingTheirDatabaseBreaksNoPromise) {
  const History history =
      run_campaign({.seed = 1, .tasks = 500, .faults = 40, .workers = 4, .coordinators = 3});
  for (const auto& [rule, detail] : check(history)) ADD_FAILURE() << rule << ": " << detail;
  EXPECT_EQ(history.tasks.size(), 500U);
  const auto tallies = tally_faults(history);
  EXPECT_GE(tallies.at("kill coordinator").bit, 4U) << summarise(history);
  EXPECT_GE(tallies.at("kill database").bit, 1U) << summarise(history);
  EXPECT_GE(history.stored_bytes.blobs.size(), 5U) << summarise(history);
}

TEST_F(Harness, TheCensusFindsEachKindOfPlantedLeakAndTheSweeperRemovesThem) {
  std::optional<Fleet> fleet(std::in_place, FleetOptions{.containers = true});
  Territory territory = fleet->territory();
  territory.daemons["the test"] = ::getpid();
  const std::string id = territory.worker_ids.at("worker-0");
  const Census before = take_census(territory);

  // An orphan that only its ancestry gives away, and a process that only its marker does.
  must_run({"sh", "-c", "setsid sleep 300 2>\"$0\" &", territory.directories.at("TMPDIR") / "orphan"});
  must_run({"docker", "run", "--detach", "--network", "none", "--label", "trimus.worker=" + id,
            fleet->image(), "sh", "-c", "sleep 300; :", territory.marker});
  must_run({"docker", "volume", "create", "--label", "trimus.worker=" + id});
  const fs::path cgroup =
      worker::locate_cgroup(read_file("/proc/self/cgroup"), read_file("/proc/self/mountinfo"))
          .directories.at(worker::Controller::pids) /
      ("trimus-" + id + "-planted");
  fs::create_directory(cgroup);
  const UniqueFd file =
      open_file(territory.directories.at("worker-0") / "worker/journal/stray", O_RDWR | O_CREAT);
  const fs::path workspaces = territory.directories.at("worker-0") / "worker/workspaces";
  fs::create_directories(workspaces / "default/0123456789abcdef");
  fs::create_directories(workspaces / ".cache/default/half-made");

  const std::vector<std::string> leaks = excess(take_census(territory), before);
  for (const char* leak :
       {"process of the fleet: sh (1,", "container of worker-0", "volume of worker-0", "cgroup of worker-0",
        "file of worker-0: worker/journal/stray", "file of worker-0: worker/workspaces/default/* ",
        "file of worker-0: worker/workspaces/.cache/default/half-made", "file of TMPDIR: orphan",
        "descriptor of the test: stray"}) {
    EXPECT_THAT(leaks, Contains(StartsWith(leak)));
  }
  EXPECT_TRUE(eventually([&] { return take_census(territory)["process of the fleet: sleep"] == 2; }));

  fleet.reset();
  territory.daemons.clear();
  EXPECT_THAT(take_census(territory), IsEmpty());
}

TEST_F(Harness, LeavesNothingWhenItIsKilledInTheMiddleOfARun) {
  const TemporaryDirectory out;
  test::BackgroundProcess harness(
      {.argv = {harness_program("fault-run"), "run", "--workers", "2", "--out", out.path()},
       .environment = test::bare_environment()},
      out.path() / "harness");
  // Its directory is known by where its coordinator's state is.
  fs::path directory;
  ASSERT_TRUE(eventually(
      [&] {
        for (const worker::Process& process : worker::descendants_of(harness.pid())) {
          const auto words =
              split(worker::read_kernel_file("/proc/" + std::to_string(process.pid) + "/cmdline"), '\0');
          if (words.size() > 3 && words[2] == "--dir")
            directory = fs::path(words[3]).parent_path().parent_path();
        }
        return !directory.empty() && fs::file_size(directory / "ledger/ledger") > 20'000;
      },
      2 * test::kPatience));
  Territory territory{.marker = directory.filename(), .has_containers = true};
  territory.worker_ids["the image"] = territory.marker;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    if (const fs::path identity = entry.path() / "home/worker/identity.json"; fs::exists(identity))
      territory.worker_ids[identity] = parse_json(read_file(identity)).at("worker");
  }
  ASSERT_EQ(territory.worker_ids.size(), 3U);
  const std::vector<worker::Process> processes = worker::descendants_of(harness.pid());
  ASSERT_THAT(take_census(territory), Contains(testing::Key(StartsWith("volume of"))));

  harness.kill_and_wait();
  EXPECT_TRUE(eventually([&] { return !fs::exists(directory); }));
  EXPECT_THAT(take_census(territory), IsEmpty());
  for (const worker::Process& process : processes) {
    EXPECT_TRUE(eventually([&] {
      const auto now = worker::find_process(process.pid);
      return !now || now->started != process.started ||
             worker::read_kernel_file("/proc/" + std::to_string(process.pid) + "/cmdline").empty();
    }));
  }
}

}  // namespace
}  // namespace trimus::faults
