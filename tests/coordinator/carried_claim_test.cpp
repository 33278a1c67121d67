// A report that also claims the next task.
#include "shared/protocol/messages.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

class CarriedClaim : public testing::Test {
 protected:
  Json finish(const RunId& run, const std::optional<SessionId>& claimant) const {
    const protocol::Report report{
        .company = CompanyId::initial(), .run = run, .outcome = exited(0), .claimant = claimant};
    return worker_.post(protocol::Report::kPath, report.to_json());
  }
  std::optional<protocol::Offer> finish_and_claim(const RunId& run) const {
    return protocol::ReportReply::read(Field(finish(run, worker_.session))).offer;
  }
  Json state_of(const std::string& task) { return coordinator_.show(task).at("state"); }

  TestCoordinator coordinator_;
  TestWorker worker_{coordinator_, "host"};
  const std::string first_ = coordinator_.submit();
  const RunId run_ = worker_.start_next();
};

TEST_F(CarriedClaim, BringsAnOfferThatSpendsNothingUntilItIsConfirmed) {
  const std::string second = coordinator_.submit();
  const protocol::Offer offer = finish_and_claim(run_).value();
  EXPECT_EQ(state_of(first_), "succeeded");
  EXPECT_EQ(offer.task.str(), second);
  EXPECT_EQ(coordinator_.show(second).at("attempts"), 0);
  EXPECT_FALSE(TestWorker(coordinator_, "other").claim()) << "it is on offer";

  worker_.confirm(offer, RunId::generate());
  EXPECT_EQ(state_of(second), "running");
}

TEST_F(CarriedClaim, AReportWithoutOneIsAnsweredAsEverAndTakesNoTask) {
  const std::string second = coordinator_.submit();
  EXPECT_EQ(finish(run_, std::nullopt), Json({{"log_size", 0}}));
  EXPECT_EQ(TestWorker(coordinator_, "other").claim().value().task.str(), second);
}

TEST_F(CarriedClaim, DoesNotWaitForATaskThatFits) {
  coordinator_.submit({{"tags", {"gpu"}}});
  EXPECT_FALSE(finish_and_claim(run_));
  EXPECT_EQ(state_of(first_), "succeeded");
}

TEST_F(CarriedClaim, FindsTheRoomThatItsOwnRunLeavesUnderACap) {
  coordinator_.as_operator().post("/v1/companies/default", {{"max_running", 1}});
  const std::string second = coordinator_.submit();
  ASSERT_FALSE(worker_.claim());
  EXPECT_EQ(finish_and_claim(run_).value().task.str(), second);
}

TEST_F(CarriedClaim, ARepeatAfterALostReplyStartsNoTaskTwice) {
  const std::string second = coordinator_.submit();
  const std::string third = coordinator_.submit();
  const protocol::Offer lost = finish_and_claim(run_).value();
  EXPECT_EQ(finish_and_claim(run_).value().task.str(), third);
  EXPECT_EQ(coordinator_.show(first_).at("runs").size(), 1U);
  EXPECT_EQ(coordinator_.show(second).at("attempts"), 0);

  TestWorker(coordinator_, "other").confirm(lost, RunId::generate());
  EXPECT_EQ(verdict_of([&] { worker_.confirm(lost, RunId::generate()); }).code, protocol::code::kOfferGone);
}

TEST_F(CarriedClaim, ASessionThatIsUnknownCostsOnlyTheOffer) {
  coordinator_.submit();
  coordinator_.restart();
  EXPECT_FALSE(finish_and_claim(run_));
  EXPECT_EQ(state_of(first_), "succeeded");
  EXPECT_EQ(verdict_of([&] { worker_.claim(); }).code, protocol::code::kHelloRequired);
}

TEST_F(CarriedClaim, ADrainedWorkerIsOfferedNothing) {
  coordinator_.submit();
  coordinator_.as_operator().post("/v1/workers/host/drain", Json::object());
  EXPECT_FALSE(finish_and_claim(run_));
}

TEST_F(CarriedClaim, ARefusedReportClaimsNothing) {
  const std::string second = coordinator_.submit();
  EXPECT_EQ(verdict_of([&] { finish_and_claim(RunId::generate()); }).code, protocol::code::kUnknownRun);
  EXPECT_EQ(TestWorker(coordinator_, "other").claim().value().task.str(), second);
}

}  // namespace
}  // namespace trimus::coordinator
