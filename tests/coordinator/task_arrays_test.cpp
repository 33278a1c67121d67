#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using testing::StartsWith;

class TaskArrays : public testing::Test {
 protected:
  Json submit(const std::vector<Json>& tasks) {
    return coordinator_.as_operator().post(kTasks, tasks).at("items");
  }
  Verdict refusal(const std::vector<Json>& tasks) {
    return verdict_of([&] { submit(tasks); });
  }
  std::size_t stored() { return coordinator_.list(kTasks).size(); }

  TestCoordinator coordinator_{[](Settings& settings) { settings.limits.queued_tasks = 4; }};
};

TEST_F(TaskArrays, AreQueuedInTheirOrderAndCanBeRepeatedByTheirKeys) {
  const std::vector tasks{task_with({{"idempotency_key", "a"}}), task_with({{"idempotency_key", "b"}})};
  const Json first = submit(tasks);
  EXPECT_EQ(column(first, "is_new"), Json({true, true}));
  const Json again = submit({tasks[1], task_with()});
  EXPECT_EQ(column(again, "is_new"), Json({false, true}));
  EXPECT_EQ(id_of(again[0]), id_of(first[1]));
  EXPECT_EQ(column(submit({tasks[0], tasks[1], task_with()}), "is_new"), Json({false, false, true}))
      << "repeats do not count towards the limit again";
  const TestWorker worker(coordinator_, "host");
  for (const Json& task : {first[0], first[1], again[1]})
    EXPECT_EQ(worker.claim().value().task.str(), id_of(task));
}

TEST_F(TaskArrays, AreStoredAllOrNoneAndARefusalSaysWhichTask) {
  coordinator_.submit({{"idempotency_key", "taken"}});
  EXPECT_THAT(refusal({task_with(), task_with({{"priority", "high"}})}).message, StartsWith("[1]: priority"));
  EXPECT_THAT(refusal({task_with(), 7}).message, StartsWith("[1]: "));
  const Verdict clash = refusal({task_with(), task_with({{"idempotency_key", "taken"}, {"priority", 1}})});
  EXPECT_EQ(clash.status, 409);
  EXPECT_THAT(clash.message, StartsWith("[1]: idempotency_key"));
  EXPECT_EQ(refusal(std::vector(4, task_with())).code, "limit_reached");
  EXPECT_EQ(refusal(std::vector(1001, task_with())).status, 400);
  EXPECT_EQ(stored(), 1U);

  submit(std::vector(3, task_with()));
  EXPECT_EQ(stored(), 4U);
}

TEST_F(TaskArrays, AreHeldToOneTasksSizeWithWhatTheirAgentsDefine) {
  coordinator_.as_operator().post(
      "/v1/companies/default/agents",
      {{"name", "large"}, {"adapter_config", {{"command", {"echo", std::string(60'000, 'x')}}}}});
  EXPECT_EQ(refusal(std::vector(1000, Json{{"agent", "large"}})).status, 413);
  EXPECT_EQ(submit(std::vector(2, Json{{"agent", "large"}})).size(), 2U);
}

}  // namespace
}  // namespace trimus::coordinator
