// One call that gives outcomes and starts the tasks that take their places.
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class Syncing : public testing::Test {
 protected:
  // With as much room as it has ids.
  protocol::Sync filling(const std::vector<RunId>& free, const std::vector<RunId>& finished = {}) {
    protocol::Sync call{.session = worker_.session, .room = {{static_cast<int>(free.size()), ++number_}}};
    for (const RunId& run : free) call.free_runs.push_back({CompanyId::initial(), run});
    for (const RunId& run : finished)
      call.reports.push_back({.company = CompanyId::initial(), .run = run, .outcome = exited(0)});
    return call;
  }
  Json state_of(const std::string& task) { return coordinator_.show(task).at("state"); }

  TestCoordinator coordinator_;
  TestWorker worker_{coordinator_, "host"};
  const std::string first_ = coordinator_.submit();
  const RunId run_ = worker_.start_next();
  const RunId next_ = RunId::generate();
  std::uint64_t number_ = 0;
};

TEST_F(Syncing, EndsARunAndStartsWaitingTasksInTheirOrder) {
  const std::vector tasks{coordinator_.submit(), coordinator_.submit(), coordinator_.submit()};
  const protocol::SyncReply reply = worker_.sync(filling({next_, RunId::generate()}, {run_}));
  EXPECT_THAT(reply.log_sizes, ElementsAre(0U));
  ASSERT_THAT(reply.starts, SizeIs(2));
  EXPECT_EQ(reply.starts[0].run, next_);
  EXPECT_EQ(reply.starts[0].task.str(), tasks[0]);
  EXPECT_EQ(state_of(first_), "succeeded");
  EXPECT_EQ(state_of(tasks[1]), "running");
  EXPECT_EQ(state_of(tasks[2]), "queued");
}

TEST_F(Syncing, OffersWhatItHasRoomButNoIdForAndStartsThatNext) {
  coordinator_.submit();
  const std::string third = coordinator_.submit();
  protocol::Sync call = filling({next_});
  call.room->slots = 2;
  EXPECT_EQ(worker_.sync(call).offers.at(0).task.str(), third);
  EXPECT_EQ(coordinator_.show(third).at("attempts"), 0);
  EXPECT_FALSE(TestWorker(coordinator_, "other").claim()) << "it is on offer";
  EXPECT_EQ(worker_.sync(filling({RunId::generate()})).starts.at(0).task.str(), third);
}

TEST_F(Syncing, ARepeatAfterALostReplyGetsTheSameStartAndNoMore) {
  const std::string second = coordinator_.submit();
  const std::string third = coordinator_.submit();
  worker_.sync(filling({next_}, {run_}));
  const protocol::SyncReply again = worker_.sync(filling({next_}, {run_}));
  EXPECT_EQ(again.starts.at(0).task.str(), second);
  EXPECT_THAT(again.offers, IsEmpty());
  EXPECT_THAT(coordinator_.show(second).at("runs"), SizeIs(1));
  EXPECT_EQ(state_of(third), "queued");
}

TEST_F(Syncing, ACallThatWasOvertakenStartsNothing) {
  const protocol::Sync late = filling({next_});
  EXPECT_THAT(worker_.sync(filling({next_})).starts, IsEmpty());
  const std::string second = coordinator_.submit();
  EXPECT_THAT(worker_.sync(late).starts, IsEmpty());
  EXPECT_EQ(state_of(second), "queued");
}

TEST_F(Syncing, AnIdThatHasServedIsSpentAndAnothersGivesNothingAway) {
  const TestWorker other(coordinator_, "other");
  protocol::Sync stolen = filling({run_});
  stolen.session = other.session;
  EXPECT_THAT(other.sync(stolen).starts, IsEmpty());
  worker_.report(run_, {}, exited(0));
  EXPECT_THAT(worker_.sync(filling({run_})).spent, ElementsAre(run_));
}

TEST_F(Syncing, AHeldCallIsOfferedTasksByTheLatestRoom) {
  protocol::Sync held = test::beating(worker_.session, {{run_}}, worker_.policies, 60s);
  held.claims = true;
  held.room = {0, ++number_};
  HeldPoll poll([&] { return worker_.sync(held); });
  const std::string second = coordinator_.submit();
  EXPECT_EQ(worker_.sync(filling({next_}, {run_})).starts.at(0).task.str(), second) << "it had no room";
  EXPECT_THAT(worker_.sync(filling({RunId::generate()}, {next_})).starts, IsEmpty());
  const std::string third = coordinator_.submit();
  EXPECT_EQ(poll.get().offers.at(0).task.str(), third);
}

TEST_F(Syncing, AWorkerWithNoRoomHandsItsOffersBack) {
  const std::string second = coordinator_.submit();
  protocol::Sync claim = test::claiming(worker_.session);
  ASSERT_THAT(worker_.sync(claim).offers, SizeIs(1));
  worker_.sync(filling({}));
  EXPECT_EQ(TestWorker(coordinator_, "other").claim().value().task.str(), second);
}

TEST_F(Syncing, FindsTheRoomThatItsOwnRunLeavesUnderACap) {
  coordinator_.as_operator().post("/v1/companies/default", {{"max_running", 1}});
  const std::string second = coordinator_.submit();
  EXPECT_EQ(worker_.sync(filling({next_}, {run_})).starts.at(0).task.str(), second);
}

TEST_F(Syncing, ARetryTakesTheSlotThatItsFailureLeaves) {
  const std::string flaky = coordinator_.submit({{"max_attempts", 2}});
  coordinator_.submit();
  worker_.sync(filling({next_}, {run_}));
  protocol::Sync call = filling({RunId::generate()}, {next_});
  call.reports[0].outcome = exited(1);
  EXPECT_EQ(worker_.sync(call).starts.at(0).task.str(), flaky);
}

TEST_F(Syncing, ADrainedWorkerStartsNothing) {
  coordinator_.submit();
  coordinator_.as_operator().post("/v1/workers/host/drain", Json::object());
  EXPECT_THAT(worker_.sync(filling({next_}, {run_})).starts, IsEmpty());
  EXPECT_EQ(state_of(first_), "succeeded");
}

TEST_F(Syncing, ARefusedReportDoesNotHoldUpTheRest) {
  coordinator_.submit();
  const protocol::SyncReply reply = worker_.sync(filling({next_}, {RunId::generate(), run_}));
  EXPECT_THAT(reply.log_sizes, ElementsAre(std::nullopt, 0U));
  EXPECT_THAT(reply.starts, SizeIs(1));
}

TEST_F(Syncing, ASessionThatIsUnknownMustSayHello) {
  coordinator_.restart();
  EXPECT_EQ(verdict_of([&] { worker_.sync(filling({next_}, {run_})); }).code, protocol::code::kHelloRequired);
}

}  // namespace
}  // namespace trimus::coordinator
