// Failures that have been reported against other worker systems, each staged exactly.
#include <thread>

#include "shared/text/encoding.h"
#include "tests/faults/comeback.h"
#include "tests/faults/load.h"
#include "tests/faults/task_output.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::faults {
namespace {

using namespace std::chrono_literals;
using test::eventually;
using testing::HasSubstr;
using testing::SizeIs;

constexpr std::size_t kStdoutSize = 100'000;
const std::string kA = worker_name(0);
const std::string kB = worker_name(1);
const Ending kSuccess{"succeeded", 0};

class Scenario : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_ROOT(); }

  void start(int workers) { fleet_.emplace(FleetOptions{.workers = workers}); }
  void inflict(FaultKind kind, const std::string& host) { fleet_->inflict({kind, host}); }
  void heal(FaultKind kind, const std::string& host) { EXPECT_TRUE(fleet_->heal({kind, host})); }

  Json request_for(TaskPlan plan, const std::string& key = "key") const {
    plan.stdout_size = kStdoutSize;
    Json request = fleet_->request_for(plan);
    request["idempotency_key"] = key;
    return request;
  }
  std::string submit(const TaskPlan& plan) const {
    return kTasksPath + "/" + fleet_->post(kTasksPath, request_for(plan)).at("id").get<std::string>();
  }
  // While it is drained, a worker is offered nothing.
  void steer(const std::string& worker, const char* verb) const {
    fleet_->post("/v1/workers/" + worker + "/" + verb, Json::object());
  }
  [[nodiscard]] bool has_started(std::size_t programs) const {
    return eventually([&] { return fleet_->executions().size() >= programs; });
  }
  [[nodiscard]] bool comes_to_say(const std::string& host, const std::string& text) const {
    return eventually([&] { return fleet_->process(host).err().find(text) != std::string::npos; });
  }

  std::vector<StoredTask> stored_tasks() const {
    std::vector<StoredTask> tasks;
    fleet_->use_api([&](http::Client& api) { tasks = read_store(api, {}); });
    return tasks;
  }
  StoredTask await_only_task(const std::string& path) const {
    fleet_->get(path, {{"wait", "60"}});
    const std::vector<StoredTask> tasks = stored_tasks();
    EXPECT_THAT(tasks, SizeIs(1));
    return tasks.at(0);
  }
  static void expect_success_with_whole_log(const StoredRun& run, const std::string& worker) {
    EXPECT_EQ(run.ending, kSuccess) << run.ending.reason;
    EXPECT_EQ(run.worker, worker);
    const TaskOutput written = output_of(run.id, kStdoutSize);
    EXPECT_EQ(run.out.sha256, sha256_hex(written.out));
    EXPECT_EQ(run.err.sha256, sha256_hex(written.err));
  }
  void expect_it_ran_once(const std::string& path, const std::string& worker) const {
    const StoredTask task = await_only_task(path);
    EXPECT_EQ(task.ending, kSuccess);
    ASSERT_THAT(task.runs, SizeIs(1));
    expect_success_with_whole_log(task.runs[0], worker);
    EXPECT_THAT(fleet_->executions(), SizeIs(1));
  }
  void expect_it_runs_once_despite(FaultKind lost_reply) {
    start(1);
    inflict(lost_reply, kA);
    expect_it_ran_once(submit({.max_attempts = 3}), kA);
    EXPECT_TRUE(eventually([&] { return fleet_->bites({lost_reply, kA}) == 1; }));
  }

  std::optional<Fleet> fleet_;
};

TEST_F(Scenario, TheReplyToAClaimIsLostAndTheTaskStillRunsOnce) {
  expect_it_runs_once_despite(FaultKind::drop_claim_reply);
}

TEST_F(Scenario, TheReplyToAReportThatStartsTheNextTaskIsLostAndBothTasksRunOnce) {
  fleet_.emplace(FleetOptions{.slots = 1});
  fleet_->hold_next_program();
  submit({.max_attempts = 3});
  ASSERT_TRUE(has_started(1));
  const std::string next = fleet_->post(kTasksPath, request_for({.max_attempts = 3}, "next")).at("id");
  inflict(FaultKind::drop_confirm_reply, kA);
  fleet_->release_program();

  fleet_->get(kTasksPath + "/" + next, {{"wait", "60"}});
  EXPECT_EQ(fleet_->bites({FaultKind::drop_confirm_reply, kA}), 1U);
  for (const StoredTask& task : stored_tasks()) {
    ASSERT_THAT(task.runs, SizeIs(1));
    expect_success_with_whole_log(task.runs[0], kA);
  }
  EXPECT_THAT(fleet_->executions(), SizeIs(2));
}

TEST_F(Scenario, TheReplyToAConfirmIsLostAndTheTaskStillRunsOnce) {
  expect_it_runs_once_despite(FaultKind::drop_confirm_reply);
}

TEST_F(Scenario, TheReplyToAReportIsLostAndTheLogIsStoredOnce) {
  expect_it_runs_once_despite(FaultKind::drop_report_reply);
}

TEST_F(Scenario, AWorkerVanishesWhileParkedAndTheTaskGoesToAnotherAtNoCost) {
  start(2);
  steer(kA, "drain");
  // Its claim goes out with its first heartbeat, so it is parked by the time that a later one is seen.
  const auto last_seen = [&] { return fleet_->get("/v1/workers/" + kB).at("last_seen_at"); };
  for (int i = 0; i < 2; ++i)
    ASSERT_TRUE(eventually([&, before = last_seen()] { return last_seen() != before; }));
  // The cut comes first, so that the coordinator hears nothing of its end.
  inflict(FaultKind::cut_link, kB);
  inflict(FaultKind::kill, kB);
  const std::string path = submit({.max_attempts = 1});
  ASSERT_THAT(fleet_->get(path + "/explain").at("summary").get<std::string>(),
              HasSubstr("on offer to the worker " + kB));
  steer(kA, "resume");
  expect_it_ran_once(path, kA);
}

TEST_F(Scenario, TheCoordinatorIsDownPastALeaseWhileTheTaskEndsAndItsWorkerRestarts) {
  start(2);
  steer(kB, "drain");
  fleet_->hold_next_program();
  const std::string path = submit({.max_attempts = 3});
  ASSERT_TRUE(has_started(1));
  steer(kB, "resume");
  inflict(FaultKind::kill, kCoordinator);
  const Deadline long_enough = Clock::now() + kLostAfter + 1s;

  fleet_->release_program();
  ASSERT_TRUE(comes_to_say(kA, "ends: succeeded"));
  inflict(FaultKind::kill, kA);
  heal(FaultKind::kill, kA);
  ASSERT_TRUE(comes_to_say(kA, "the worker keeps trying"));
  std::this_thread::sleep_until(long_enough);
  const Timestamp back = wall_now();
  heal(FaultKind::kill, kCoordinator);

  expect_it_ran_once(path, kA);
  EXPECT_GE(stored_tasks().at(0).runs.at(0).span.to, back)
      << "the result must have waited for the coordinator";
}

TEST_F(Scenario, AWorkerFrozenAcrossACoordinatorsRestartStopsWhenItThawsAndTheRetrysResultStands) {
  start(2);
  steer(kB, "drain");
  fleet_->hold_next_program();
  const std::string path = submit({.max_attempts = 2});
  ASSERT_TRUE(has_started(1));
  inflict(FaultKind::freeze, kA);
  ASSERT_TRUE(eventually([&] { return fleet_->get(path).at("state") == "queued"; }));
  inflict(FaultKind::kill, kCoordinator);
  heal(FaultKind::kill, kCoordinator);
  steer(kB, "resume");
  ASSERT_EQ(await_only_task(path).ending, kSuccess);
  ASSERT_EQ(take_census(fleet_->territory())["process of the fleet: task"], 1U) << "the old run goes on";

  heal(FaultKind::freeze, kA);
  ASSERT_TRUE(comes_to_say(kA, "the coordinator has given this run up"));
  EXPECT_EQ(take_census(fleet_->territory())["process of the fleet: task"], 0U);
  fleet_->process(kA).signal(SIGTERM);  // It exits only once its late report is in.
  ASSERT_EQ(fleet_->process(kA).wait(), 0);
  const StoredTask task = await_only_task(path);
  EXPECT_EQ(task.ending, kSuccess);
  ASSERT_THAT(task.runs, SizeIs(2));
  EXPECT_EQ(task.runs[0].ending, (Ending{"lost", {}, "worker_lost"}));
  expect_success_with_whole_log(task.runs[1], kB);
}

TEST_F(Scenario, TheCoordinatorsDiskIsFullAndNoUnsavedSubmitIsAcknowledged) {
  start(1);
  std::set<std::string> acknowledged;
  int refused = 0;
  const auto try_submit = [&](const std::string& key) {
    try {
      Json request = request_for({}, key);
      request["prompt"] = std::string(100'000, 'p');
      fleet_->post(kTasksPath, request);
      acknowledged.insert(key);
    } catch (const http::Error& error) {
      EXPECT_EQ(error.status(), 503);
      EXPECT_THAT(error.what(), HasSubstr("disk"));
      ++refused;
    }
  };
  try_submit("before");
  inflict(FaultKind::fill_disk, kCoordinator);
  for (int i = 0; i < 200 && refused < 5; ++i) try_submit("full " + std::to_string(i));
  ASSERT_EQ(refused, 5);

  heal(FaultKind::fill_disk, kCoordinator);
  try_submit("recovered");
  ASSERT_EQ(refused, 5) << "room is all that it needs";
  inflict(FaultKind::fill_disk, kCoordinator);
  for (int i = 0; i < 200 && refused < 10; ++i) try_submit("full again " + std::to_string(i));
  ASSERT_EQ(refused, 10);

  // Whatever it holds only in memory is lost now.
  inflict(FaultKind::kill, kCoordinator);
  heal(FaultKind::fill_disk, kCoordinator);
  heal(FaultKind::kill, kCoordinator);
  for (const StoredTask& task : stored_tasks()) fleet_->get(kTasksPath + "/" + task.id, {{"wait", "60"}});
  std::set<std::string> stored;
  for (const StoredTask& task : stored_tasks()) {
    stored.insert(task.key);
    expect_success_with_whole_log(task.runs.at(0), kA);
  }
  EXPECT_EQ(stored, acknowledged);
  EXPECT_THAT(fleet_->executions(), SizeIs(acknowledged.size()));
}

TEST_F(Scenario, NoLeaseLapsesWhileTheCoordinatorsDiskIsFull) {
  start(1);
  fleet_->hold_next_program();
  const std::string path = submit({.max_attempts = 2});
  ASSERT_TRUE(has_started(1));
  inflict(FaultKind::fill_disk, kCoordinator);
  ASSERT_TRUE(comes_to_say(kCoordinator, "the disk is full"));
  inflict(FaultKind::freeze, kA);
  std::this_thread::sleep_for(kLease + 1s);
  EXPECT_EQ(fleet_->get(path).at("state"), "running");

  heal(FaultKind::fill_disk, kCoordinator);
  ASSERT_TRUE(comes_to_say(kCoordinator, "the disk has room again"));
  EXPECT_TRUE(eventually([&] { return fleet_->get(path).at("state") == "queued"; }));
  fleet_->release_program();
  heal(FaultKind::freeze, kA);
}

// How long it takes is for `fault-run comeback` to measure.
TEST(ScenarioSerial, TheCoordinatorRestartsUnderThreeHundredWorkersAndAllComeBack) {
  // A sanitizer's own memory would be tens of gigabytes.
  EXPECT_TRUE(time_comeback(test::is_sanitized() ? 30 : 300, 0s));
}

}  // namespace
}  // namespace trimus::faults
