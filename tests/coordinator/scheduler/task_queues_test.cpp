// The queues pass over what does not suit a host, and over nothing else.
#include <nlohmann/json.hpp>
#include <random>

#include "tests/coordinator/scheduler/fleet_fixture.h"

namespace trimus::coordinator {
namespace {

const CompanyId kCompany = CompanyId::initial();

QueuedTask task_wanting(TagSet tags, std::int64_t seq) {
  const Requirements needs{
      .adapter = Adapter::sandbox, .tags = std::move(tags), .timeout = std::chrono::seconds(1)};
  return {
      .company = kCompany, .id = TaskId::generate(), .seq = seq, .requirements = to_text(needs.to_json())};
}

TEST(TaskQueues, JudgeEachQueueOnceForOneMakeOfHost) {
  TaskQueues queues;
  TaskQueues::Sieve sieve;
  int judged = 0;
  const auto heads_shown = [&] {
    std::vector<std::int64_t> shown;
    const auto suits = [&](const Requirements& needs) {
      ++judged;
      return needs.tags.contains("linux");
    };
    queues.first(kCompany, WorkerId::generate(), sieve, suits,
                 [&](const QueuedTask& task, const Requirements& /*needs*/) {
                   shown.push_back(task.seq);
                   return false;
                 });
    return shown;
  };
  for (int i = 0; i < 100; ++i) queues.add(task_wanting({"pool=" + std::to_string(i)}, i));
  const QueuedTask first = task_wanting({"linux"}, 100);
  queues.add(first);
  EXPECT_THAT(heads_shown(), testing::ElementsAre(100));
  queues.add(task_wanting({"linux", "big"}, 101));
  EXPECT_THAT(heads_shown(), testing::ElementsAre(100, 101));
  queues.remove(first);
  EXPECT_THAT(heads_shown(), testing::ElementsAre(101));
  EXPECT_EQ(judged, 102);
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
  std::map<TagSet, TaskQueues::Sieve> sieves;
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
    const auto head = queues.first(kCompany, WorkerId::generate(), sieves[host.tags], suits,
                                   [](const auto& /*task*/, const auto& /*needs*/) { return true; });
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
