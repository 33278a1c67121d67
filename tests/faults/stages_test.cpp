// The coordinator, and the worker, killed at each stage of a task that is sent files. The checker judges
// each.
#include <fmt/core.h>

#include "shared/protocol/files.h"
#include "shared/text/units.h"
#include "tests/faults/campaign.h"
#include "tests/faults/checker.h"
#include "tests/faults/gate.h"
#include "tests/faults/load.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::faults {
namespace {

constexpr std::size_t kSeveralParts = protocol::kMaxPartBytes + 512 * kKiB;

// What becomes of the run that is under way, if its worker is the one to be killed.
enum class FirstRun { succeeds, is_lost_unstarted, is_lost_after_editing };

class Stage : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ROOT();
    fleet_.emplace(FleetOptions{.taps = false, .short_leases = false});
    warm_up_ = fleet_->warm_up();
    history_.allowed_when_idle = fleet_->allowance();
  }

  fs::path disk_of(const std::string& host) const { return fleet_->territory().directories.at(host); }

  void start_task(WorkspacePlan workspace) {
    workspace.submitter = 1;
    workspace.variation = 2;
    workspace.has_artifacts = true;
    plans_ = {{.max_attempts = 2, .stdout_size = 1000, .workspace = workspace}};
    load_.emplace(*fleet_, plans_).allow(1);
  }
  [[nodiscard]] bool run_until_edited(const WorkspacePlan& workspace) {
    fleet_->hold_next_program();
    start_task(workspace);
    return test::eventually([&] { return std::ranges::any_of(fleet_->executions(), &Execution::edited); });
  }
  [[nodiscard]] bool reaches_gate() const {
    return test::eventually([&] { return gate_->is_holding(); });
  }
  // The first part has been acknowledged, and the second is written but not yet synced or recorded.
  void hold_second_part() {
    gate_.emplace(disk_of(kCoordinator), [](const fs::path& file) {
      return is_blob(file) && fs::file_size(file) > protocol::kMaxPartBytes;
    });
  }
  static bool is_blob(const fs::path& file) { return file.parent_path().filename() == "trimus.db-blobs"; }

  void kill_and_expect_no_loss(FirstRun first_run) {
    const Fault fault{FaultKind::kill, GetParam()};
    const Timestamp killed = wall_now();
    fleet_->inflict(fault);
    gate_.reset();
    fleet_->release_program();
    ASSERT_TRUE(fleet_->heal(fault));
    history_.faults = {{fault, {killed, wall_now()}}};
    ASSERT_TRUE(test::eventually([&] { return load_->is_done(); }));
    load_->record_in(history_);
    finish_history(*fleet_, warm_up_, history_);

    for (const auto& [rule, detail] : check(history_)) ADD_FAILURE() << rule << ": " << detail;
    ASSERT_EQ(history_.tasks.size(), 1U);
    const StoredTask& task = history_.tasks.front();
    EXPECT_EQ(task.ending.state, "succeeded") << task.ending.reason;
    if (GetParam() == kCoordinator) first_run = FirstRun::succeeds;
    ASSERT_EQ(task.runs.size(), first_run == FirstRun::succeeds ? 1U : 2U);
    EXPECT_EQ(history_.executions.size(), first_run == FirstRun::is_lost_after_editing ? 2U : 1U);
    if (first_run == FirstRun::is_lost_unstarted) return;
    // The checker would also take a note that they are missing.
    std::map<std::string, std::string> gaps = task.runs.front().results.incomplete;
    gaps.erase("log");
    EXPECT_THAT(gaps, testing::IsEmpty());
    EXPECT_EQ(task.runs.front().results.files.size(), 3U);
  }

  const std::string worker_ = worker_name(0);
  std::optional<Fleet> fleet_;
  std::set<std::string> warm_up_;
  History history_;
  std::vector<TaskPlan> plans_;
  std::optional<Load> load_;
  std::optional<Gate> gate_;
};

TEST_P(Stage, Upload) {
  hold_second_part();
  start_task({.bulk_size = kSeveralParts});
  ASSERT_TRUE(reaches_gate());
  kill_and_expect_no_loss(FirstRun::succeeds);
}

TEST_P(Stage, Download) {
  const auto has_some_of_a_layer = [cache = disk_of(worker_) /
                                            "worker/workspaces/.cache/default"](std::size_t least) {
    return std::ranges::any_of(fs::directory_iterator(cache), [&](const fs::path& item) {
      return !fs::exists(item / ".ready") && fs::exists(item / "layer") &&
             fs::file_size(item / "layer") >= least;
    });
  };
  // The coordinator opens the blob for each 256 KiB that it sends, and the worker writes 1 MiB at a time.
  gate_.emplace(disk_of(kCoordinator), [has_some_of_a_layer, pieces = 0](const fs::path& file) mutable {
    return is_blob(file) && has_some_of_a_layer(0) && ++pieces == 8;
  });
  start_task({.bulk_size = kSeveralParts});
  ASSERT_TRUE(reaches_gate());
  ASSERT_TRUE(test::eventually([&] { return has_some_of_a_layer(1); }));
  kill_and_expect_no_loss(FirstRun::is_lost_unstarted);
}

TEST_P(Stage, Checkout) {
  gate_.emplace(disk_of(worker_), [](const fs::path& file) { return file.filename() == "2.txt"; });
  start_task({});
  ASSERT_TRUE(reaches_gate());
  ASSERT_THAT(fleet_->executions(), testing::IsEmpty());
  kill_and_expect_no_loss(FirstRun::is_lost_unstarted);
}

TEST_P(Stage, Run) {
  ASSERT_TRUE(run_until_edited({.result_size = 1000}));
  kill_and_expect_no_loss(FirstRun::is_lost_after_editing);
}

// The artifacts are in the journal by then, and the patch and the changes are not.
TEST_P(Stage, Collection) {
  ASSERT_TRUE(run_until_edited({.result_size = 1000}));
  gate_.emplace(disk_of(worker_), [](const fs::path& file) { return file.filename() == "patch"; });
  fleet_->release_program();
  ASSERT_TRUE(reaches_gate());
  kill_and_expect_no_loss(FirstRun::is_lost_after_editing);
}

TEST_P(Stage, Delivery) {
  ASSERT_TRUE(run_until_edited({.result_size = kSeveralParts}));
  hold_second_part();
  fleet_->release_program();
  ASSERT_TRUE(reaches_gate());
  ASSERT_TRUE(test::eventually([&] {
    const std::string ending = fmt::format("run {} ends", fleet_->executions().front().run);
    return fleet_->process(worker_).err().find(ending) != std::string::npos;
  }));
  kill_and_expect_no_loss(FirstRun::succeeds);
}

INSTANTIATE_TEST_SUITE_P(Kill, Stage, testing::Values(kCoordinator, worker_name(0)),
                         [](const auto& host) { return host.param.substr(0, host.param.find('-')); });

}  // namespace
}  // namespace trimus::faults
