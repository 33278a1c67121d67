// The queues pass over what a host's tags rule out, and over nothing else.
#include <nlohmann/json.hpp>
#include <random>

#include "tests/coordinator/scheduler/fleet_fixture.h"

namespace trimus::coordinator {
namespace {

const CompanyId kCompany = CompanyId::initial();

QueuedTask task_wanting(TagSet tags, std::int64_t seq, Adapter adapter = Adapter::sandbox) {
  const Requirements needs{.adapter = adapter, .tags = std::move(tags), .timeout = std::chrono::seconds(1)};
  return {
      .company = kCompany, .id = TaskId::generate(), .seq = seq, .requirements = to_text(needs.to_json())};
}

std::vector<std::int64_t> heads_shown(const TaskQueues& queues, const TagSet& held) {
  std::vector<std::int64_t> shown;
  queues.first(kCompany, {&held}, [&](const QueuedTask& task, const Requirements& /*needs*/) {
    shown.push_back(task.seq);
    return false;
  });
  return shown;
}

TEST(TaskQueues, AHostIsNotShownTheQueuesOfOtherTagsThoughTheyShareOneOfItsOwn) {
  TaskQueues queues;
  for (int i = 0; i < 100; ++i) queues.add(task_wanting({"linux", "pool=" + std::to_string(i)}, i));
  EXPECT_THAT(heads_shown(queues, {"linux", "pool=7"}),
              testing::AllOf(testing::Contains(7), testing::SizeIs(2)));
  EXPECT_THAT(heads_shown(queues, {}), testing::IsEmpty());
}

TEST(TaskQueues, ALambdaTaskIsShownWhateverItsTags) {
  TaskQueues queues;
  queues.add(task_wanting({"gpu"}, 1, Adapter::lambda));
  EXPECT_THAT(heads_shown(queues, {}), testing::ElementsAre(1));
}

TEST(TaskQueues, GiveEachHostTheOldestTaskThatFitsIt) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto some_of = [&](std::initializer_list<const char*> tags, unsigned one_in) {
    TagSet chosen;
    for (const char* tag : tags) {
      if (random() % one_in == 0) chosen.insert(tag);
    }
    return chosen;
  };
  TaskQueues queues;
  std::vector<QueuedTask> waiting;
  int taken = 0;
  for (int seq = 0; seq < 400; ++seq) {
    waiting.push_back(task_wanting(some_of({"a", "b", "!b", "k", "k=1", "k=2", "k=*", "!k=2"}, 5), seq));
    queues.add(waiting.back());

    const HostProfile host = plain_host(some_of({"a", "b", "k", "k=1", "k=2"}, 2));
    const auto suits = [&](const Requirements& needs) {
      return fits(host, kCompany, needs, TagGrants::none());
    };
    const auto oldest = std::ranges::find_if(
        waiting, [&](const QueuedTask& task) { return suits(parse_requirements(task.requirements)); });
    const auto head =
        queues.first(kCompany, {&host.tags},
                     [&](const QueuedTask& /*task*/, const Requirements& needs) { return suits(needs); });
    ASSERT_EQ(head.has_value(), oldest != waiting.end()) << seq;
    if (!head) continue;
    ASSERT_EQ(head->task.id, oldest->id) << seq;
    EXPECT_TRUE(queues.contains(*oldest));
    queues.remove(*oldest);
    EXPECT_FALSE(queues.contains(*oldest));
    waiting.erase(oldest);
    ++taken;
  }
  EXPECT_EQ(queues.size(kCompany), waiting.size());
  EXPECT_GT(taken, 200);
}

}  // namespace
}  // namespace trimus::coordinator
