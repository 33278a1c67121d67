// Time series, from stores whose tasks have chosen times.
#include "coordinator/api/tasks/activity.h"

#include "coordinator/api/common/steps.h"
#include "coordinator/store/results.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using test::complaint_of;
using testing::ElementsAre;
using testing::HasSubstr;

const Timestamp kNoon = parse_timestamp("2026-01-31T12:00:00Z");

Steps steps_for(const Json& query, Timestamp now = kNoon + 7min) { return read_steps(Field(query), now); }

TEST(SeriesSteps, AreRoundAndTheLastHoldsThePresent) {
  const struct {
    Json query;
    std::chrono::seconds length;
    std::size_t count;
    Timestamp end;
  } cases[] = {
      {Json::object(), 15min, 96, kNoon + 15min},
      {{{"period", "1h"}}, 30s, 120, kNoon + 7min + 30s},
      {{{"period", "7d"}}, 3h, 56, kNoon + 3h},
      {{{"period", "25m"}, {"step", "10m"}}, 10min, 3, kNoon + 10min},
      {{{"period", "1000"}, {"step", "1"}}, 1s, 1000, kNoon + 7min + 1s},
      {{{"step", "1h"}, {"until", "2026-01-31T09:59:59.999Z"}}, 1h, 24, kNoon - 2h},
      {{{"step", "1h"}, {"until", "2999-01-01T00:00:00Z"}}, 1h, 24, kNoon + 1h},
  };
  for (const auto& c : cases) {
    const Steps steps = steps_for(c.query);
    EXPECT_EQ(steps.length, c.length) << c.query;
    EXPECT_EQ(steps.count, c.count) << c.query;
    EXPECT_EQ(steps.end(), c.end) << c.query;
  }
}

TEST(SeriesSteps, RefuseWhatCannotBePlotted) {
  const std::pair<Json, const char*> cases[] = {
      {{{"step", "0"}}, "step: must be from 1s"},
      {{{"period", "367d"}}, "period: must be from 1s to 366d"},
      {{{"period", "soon"}}, "not a duration"},
      {{{"period", "1001"}, {"step", "1"}}, "needs 2s or more"},
      {{{"until", "0001-01-01T00:00:00Z"}}, "until: must be in 1970"},
  };
  for (const auto& c : cases) EXPECT_THAT(complaint_of([&] { steps_for(c.first); }), HasSubstr(c.second));
}

// Times are seconds from noon, and the steps are the four minutes that follow it.
class History : public testing::Test {
 protected:
  struct Attempt {
    int start;
    std::optional<int> end;
  };
  struct Life {
    int created = 0;
    std::vector<Attempt> attempts;
    State state = State::queued;
    std::optional<int> ended;
    std::optional<int> requeued;
    std::optional<Usage> usage;
    const char* company = "ours";
  };

  static Timestamp at(int second) { return kNoon + std::chrono::seconds(second); }
  static std::optional<Timestamp> at(std::optional<int> second) {
    return second ? std::optional(at(*second)) : std::nullopt;
  }

  static void insert(Transaction& db, const Life& life) {
    Task task{.company = CompanyId::parse(life.company),
              .id = TaskId::generate(),
              .submitted_by = TokenId::generate(),
              .author = TokenId::generate(),
              .created_at = at(life.created)};
    insert_company(db, task.company, kNoon);
    insert_task(db, task, {});
    for (const Attempt& attempt : life.attempts) {
      const coordinator::Run run{
          .company = task.company,
          .id = RunId::generate(),
          .task = task.id,
          .attempt = ++task.attempts,
          .worker = WorkerId::generate(),
          .status = {.state = attempt.end ? State::failed : State::running, .ended_at = at(attempt.end)},
          .started_at = at(attempt.start)};
      insert_run(db, run);
      update_run(db, run);
      if (life.usage) record_usage(db, task, run, *life.usage);
      task.started_at = task.started_at.value_or(run.started_at);
    }
    task.status = {.state = life.state, .ended_at = at(life.ended)};
    task.requeued_at = at(life.requeued);
    update_task(db, task);
  }

  static Life ran(int created, int start, int end, State state = State::succeeded) {
    return {.created = created, .attempts = {{start, end}}, .state = state, .ended = end};
  }

  static std::vector<Activity> activity_of(const std::vector<Life>& lives) {
    const TemporaryDirectory directory;
    const TestStore place(directory.path() / "trimus.db");
    Store store(place.connect());
    store.write([&](Transaction& db) {
      for (const Life& life : lives) insert(db, life);
    });
    return store.read(
        [](Snapshot& db) { return activity_by_step(db, CompanyId::parse("ours"), {kNoon, 1min, 4}); });
  }

  static std::vector<std::uint64_t> each(const std::vector<Activity>& steps,
                                         std::uint64_t Activity::* count) {
    std::vector<std::uint64_t> counts;
    counts.reserve(steps.size());
    for (const Activity& step : steps) counts.push_back(step.*count);
    return counts;
  }
};

TEST_F(History, TheQueueIsAsDeepAsItWasAtItsWorstMoment) {
  const struct {
    const char* why;
    std::vector<Life> lives;
    std::vector<std::uint64_t> depths;
  } cases[] = {
      {"a burst within a step", {ran(1, 5, 6), ran(2, 6, 7), ran(3, 7, 8)}, {3, 0, 0, 0}},
      {"one leaves as the next comes", {ran(1, 5, 6), ran(5, 9, 10)}, {1, 0, 0, 0}},
      {"it leaves on the boundary", {ran(1, 60, 61)}, {1, 0, 0, 0}},
      {"it comes on the boundary", {ran(60, 61, 62)}, {0, 1, 0, 0}},
      {"queued since before", {{.created = -999}}, {1, 1, 1, 1}},
      {"started after the last step", {ran(130, 999, 1000)}, {0, 0, 1, 1}},
      {"wholly before or after", {ran(-9, -8, -1), ran(240, 250, 260)}, {0, 0, 0, 0}},
      {"still running", {{.created = 70, .attempts = {{80}}, .state = State::running}}, {0, 1, 0, 0}},
      {"cancelled in the queue", {{.created = 1, .state = State::cancelled, .ended = 70}}, {1, 1, 0, 0}},
      {"between attempts",
       {{.created = 1,
         .attempts = {{2, 130}, {140, 200}},
         .state = State::failed,
         .ended = 200,
         .requeued = 130}},
       {1, 0, 1, 0}},
      {"waiting to try again", {{.created = 1, .attempts = {{2, 130}}, .requeued = 130}}, {1, 0, 1, 1}},
      {"cancelled while waiting to try again",
       {{.created = 1, .attempts = {{2, 130}}, .state = State::cancelled, .ended = 140, .requeued = 130}},
       {1, 0, 1, 0}},
      {"the clock was set back", {ran(70, 10, 20)}, {0, 0, 0, 0}},
      {"another company's", {{.company = "theirs"}}, {0, 0, 0, 0}},
  };
  for (const auto& c : cases)
    EXPECT_EQ(each(activity_of(c.lives), &Activity::most_queued), c.depths) << c.why;
}

TEST_F(History, EachEventCountsInTheStepInWhichItHappened) {
  std::vector<Life> lives{ran(-30, -20, 0, State::lost)};
  for (int wait = 1; wait <= 20; ++wait)
    lives.push_back(ran(60 - wait, 60, 120, wait <= 3 ? State::failed : State::succeeded));
  lives[1].usage = Usage{.input_tokens = 10, .output_tokens = 1, .cost_usd = 0.25};
  lives[2].usage = Usage{.input_tokens = 20, .output_tokens = 2};
  lives.push_back(lives[1]);
  lives.back().company = "theirs";

  const std::vector<Activity> steps = activity_of(lives);
  EXPECT_THAT(each(steps, &Activity::submitted), ElementsAre(20, 0, 0, 0));
  EXPECT_THAT(each(steps, &Activity::started), ElementsAre(0, 20, 0, 0));
  EXPECT_FALSE(steps[0].wait);
  EXPECT_EQ(steps[1].wait.value().median, 10s);
  EXPECT_EQ(steps[1].wait.value().p95, 19s);
  EXPECT_EQ(steps[1].wait.value().max, 20s);
  using Counts = std::map<State, std::uint64_t>;
  EXPECT_EQ(steps[0].ended, (Counts{{State::lost, 1}}));
  EXPECT_EQ(steps[2].ended, (Counts{{State::succeeded, 17}, {State::failed, 3}}));
  EXPECT_EQ(steps[1].spend.input_tokens, 0);
  EXPECT_EQ(steps[2].spend.input_tokens, 30);
  EXPECT_EQ(steps[2].spend.output_tokens, 3);
  EXPECT_EQ(steps[2].spend.cost_usd, 0.25);
  EXPECT_EQ(steps[2].spend.runs_of_unknown_cost, 1);
}

TEST_F(History, MoreTasksThanOneReadHoldsCountOnceEach) {
  std::vector<Life> lives(2500, {.created = 1, .state = State::cancelled, .ended = 2});
  lives.resize(5000, {.created = 61});
  const std::vector<Activity> steps = activity_of(lives);
  EXPECT_THAT(each(steps, &Activity::submitted), ElementsAre(2500, 2500, 0, 0));
  EXPECT_THAT(each(steps, &Activity::most_queued), ElementsAre(2500, 2500, 2500, 2500));
}

}  // namespace
}  // namespace trimus::coordinator
