// Offers, caps and keys across coordinators.
#include <list>

#include "tests/coordinator/cluster/cluster_fixture.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;

using Offers = Cluster;

std::string confirm(const TestWorker& worker, const protocol::Offer& offer) {
  return verdict_of([&] { worker.confirm(offer, RunId::generate()); }).code;
}

TEST_F(Offers, OneFromOneCoordinatorIsConfirmedOnAnotherAndOnlyOnce) {
  const TestWorker worker(a_, "one");
  const TestWorker rival(b_, "two");
  const std::string task = a_.submit();
  const protocol::Offer offer = worker.claim().value();
  catch_up(b_);
  EXPECT_FALSE(rival.claim()) << "it is on offer already";

  const RunId run = RunId::generate();
  worker.at(c_).confirm(offer, run);
  EXPECT_EQ(confirm(rival, offer), test::kRunIsSpent);
  worker.at(b_).confirm(offer, run);
  worker.at(b_).report(run, {}, exited(0));
  EXPECT_EQ(a_.show(task)["state"], "succeeded");
  EXPECT_EQ(a_.show(task)["runs"].size(), 1U);
}

TEST_F(Offers, WorkersThatWaitAtEveryCoordinatorAreEachOfferedADifferentTask) {
  constexpr std::size_t kWorkers = 12;
  const std::array coordinators{&a_, &b_, &c_};
  std::list<TestWorker> workers;
  for (std::size_t i = 0; i < kWorkers; ++i)
    workers.emplace_back(*coordinators.at(i % 3), "w" + std::to_string(i));

  for (int round = 0; round < 5; ++round) {
    std::vector<std::future<std::string>> claims;
    claims.reserve(kWorkers);
    for (const TestWorker& worker : workers) {
      claims.push_back(std::async(std::launch::async, [&] {
        const protocol::Offer offer = worker.claim(40s).value();
        EXPECT_EQ(confirm(worker, offer), "");
        return offer.task.str();
      }));
    }
    std::set<std::string> submitted;
    for (std::size_t i = 0; i < kWorkers; ++i) submitted.insert(coordinators.at(i % 3)->submit());
    std::set<std::string> offered;
    for (auto& claim : claims) offered.insert(claim.get());
    EXPECT_EQ(offered, submitted);
  }
}

TEST_F(Offers, ACapHoldsAcrossCoordinatorsAndAnEndingAtOneFreesAPlaceAtAnother) {
  a_.as_operator().post("/v1/companies/default", {{"max_running", 2}});
  const std::array workers{TestWorker(a_, "one"), TestWorker(b_, "two"), TestWorker(c_, "three")};
  for (int i = 0; i < 10; ++i) a_.submit();
  catch_up(b_);
  catch_up(c_);

  std::vector<std::future<std::vector<RunId>>> greedy;
  greedy.reserve(workers.size());
  for (const TestWorker& worker : workers) {
    greedy.push_back(std::async(std::launch::async, [&] {
      std::vector<RunId> runs;
      while (const auto offer = worker.claim()) worker.confirm(*offer, runs.emplace_back(RunId::generate()));
      return runs;
    }));
  }
  std::vector<std::pair<std::size_t, RunId>> started;
  for (std::size_t i = 0; i < greedy.size(); ++i) {
    for (const RunId& run : greedy[i].get()) started.emplace_back(i, run);
  }
  ASSERT_EQ(started.size(), 2U);

  const auto& [owner, run] = started.front();
  HeldPoll waiting([&, other = (owner + 1) % 3] { return workers.at(other).claim(40s); });
  workers.at(owner).report(run, {}, exited(0));
  EXPECT_TRUE(waiting.get());
}

TEST_F(Offers, ACoordinatorThatMissedAnOfferStillKeepsTheCap) {
  a_.as_operator().post("/v1/companies/default", {{"max_running", 1}});
  const TestWorker first(a_, "one");
  a_.submit();
  const protocol::Offer early = first.claim().value();
  a_.submit({{"priority", 5}});
  b_.restart();

  const TestWorker second(b_, "two");
  const protocol::Offer late = second.claim().value();
  ASSERT_NE(late.task, early.task);
  EXPECT_EQ(confirm(second, late), "");
  EXPECT_EQ(confirm(first, early), test::kRunIsSpent);
  EXPECT_EQ(c_.list(kTasks, {{"state", "running"}}).size(), 1U);
}

TEST_F(Offers, AHostsGpusAreCountedOnceWhereverItClaims) {
  HostProfile host = sandbox_host({}, 4);
  host.gpus = {{"GPU-0", "Stand-in"}};
  const TestWorker worker(a_, "gpu", host);
  for (int i = 0; i < 2; ++i) a_.submit({{"gpus", 1}});
  catch_up(b_);
  const RunId run = worker.start_next();
  EXPECT_FALSE(worker.at(b_).claim());
  worker.at(c_).report(run, {}, exited(0));
  EXPECT_TRUE(worker.at(b_).claim(40s));
}

TEST_F(Offers, OneKeySentToAllAtOnceMakesOneTask) {
  for (int round = 0; round < 10; ++round) {
    const Json fields{{"idempotency_key", "key-" + std::to_string(round)}};
    const auto submit_to = [&](TestCoordinator& at) {
      return std::async(std::launch::async, [&] { return at.submit(fields); });
    };
    std::array ids{submit_to(a_), submit_to(b_), submit_to(c_)};
    const std::string id = ids[0].get();
    EXPECT_EQ(ids[1].get(), id);
    EXPECT_EQ(ids[2].get(), id);
  }
  EXPECT_EQ(b_.list(kTasks).size(), 10U);
  EXPECT_EQ(verdict_of([&] { c_.submit({{"idempotency_key", "key-0"}, {"priority", 1}}); }).status, 409);
}

TEST_F(Offers, TheLimitOnQueuedTasksCountsThoseOfEveryCoordinator) {
  b_.settings.limits.queued_tasks = 2;
  b_.restart();
  a_.submit();
  b_.submit();
  EXPECT_EQ(verdict_of([&] { b_.submit(); }).status, 429);
}

}  // namespace
}  // namespace trimus::coordinator
