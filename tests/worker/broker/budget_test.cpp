// How a broker holds a run to its budget and its models.

#include <array>

#include "tests/worker/broker/broker_fixture.h"

namespace trimus::worker {
namespace {

using test::eventually;
using testing::HasSubstr;

// A reply of the mock's usual 20 tokens costs $1.
constexpr const char* kDollarAReply = "prices.'*' = { input = 0, output = 50000 }";
constexpr const char* kTwoDollarsAtMost =
    R"({"model":"m","stream":true,"max_tokens":40,"max_output_tokens":40})";

class Budget : public BrokerTest, public testing::WithParamInterface<AgentCli> {
 protected:
  void start(double usd, const std::string& settings = kDollarAReply) {
    request_.max_budget_usd = usd;
    open(GetParam(), settings);
  }
};

INSTANTIATE_TEST_SUITE_P(, Budget, testing::Values(AgentCli::claude, AgentCli::codex),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST_P(Budget, HoldsAgainstRequestsSideBySideAndHangingUp) {
  start(1.5);
  model_.script({{.text = "a", .pause = true}});
  const auto quitter = ask_in_background();
  ASSERT_TRUE(eventually([&] { return !quitter->out().empty(); }));
  quitter->kill_and_wait();
  const std::array others{ask_in_background(), ask_in_background(), ask_in_background()};
  model_.resume();
  for (const auto& other : others) other->wait();
  EXPECT_EQ(stop_cause().reason, reason::kBudget);
  EXPECT_EQ(broker_->usage().value().cost_usd, 2.0);
  EXPECT_EQ(model_.requests().size(), 2U);
}

TEST_P(Budget, RequestsRunSideBySideWhileTheirWorstCasesFit) {
  start(7);
  model_.script({{.text = "a", .pause = true}});
  std::vector<std::unique_ptr<test::BackgroundProcess>> clients(9);
  for (auto& client : clients) client = ask_in_background(kTwoDollarsAtMost);
  ASSERT_TRUE(eventually([&] { return model_.requests().size() == 4; }));
  EXPECT_EQ(stop_cause().reason, "");
  model_.resume();
  for (const auto& client : clients) client->wait();
  EXPECT_EQ(stop_cause().reason, reason::kBudget);
  EXPECT_EQ(broker_->usage().value().cost_usd, 7.0);
  EXPECT_EQ(model_.requests().size(), 7U);
}

TEST_P(Budget, ARequestWhoseSenderLeftWhileItWaitedIsNotSent) {
  start(100);
  model_.script({{.text = "a", .pause = true}});
  const auto first = ask_in_background();
  ASSERT_TRUE(eventually([&] { return model_.requests().size() == 1; }));
  constexpr int kCurlTimedOut = 28;
  EXPECT_EQ(ask(kSimpleRequest, {"--max-time", "1"}).exit_code, kCurlTimedOut);
  model_.resume();
  first->wait();
  EXPECT_EQ(ask().status, 200);
  broker_->close();
  EXPECT_EQ(model_.requests().size(), 2U);
  EXPECT_EQ(broker_->usage().value().cost_usd, 2.0);
}

TEST_P(Budget, AReplyThatBrokeOffCountsAtItsWorstCase) {
  start(3);
  model_.script({{.status = 500}, {.text = "a", .cut = true}});
  for (int i = 0; i < 2; ++i) ask(kTwoDollarsAtMost);
  EXPECT_EQ(stop_cause().reason, "");
  EXPECT_EQ(ask(kTwoDollarsAtMost).status, 403);
  EXPECT_THAT(stop_cause().message, HasSubstr("may have spent $4.0000 (a reply was cut off"));
  EXPECT_EQ(model_.requests().size(), 3U);
}

TEST_P(Budget, WhatHasNoPriceIsNotSent) {
  const std::string prices = "prices.priced = { input = 1, output = 1 }";
  request_.max_budget_usd = 1;
  request_.model = "other";
  EXPECT_THAT(refusal_to_open(GetParam(), prices).message, HasSubstr("trimus price set"));
  request_.model = "priced";
  const std::pair<const char*, const char*> cases[] = {
      {R"({"model":"other"})", "\"other\" has no prices"},
      {R"({"model":"priced","speed":"fast","service_tier":"priority"})", "fast_factor"},
      {R"({"model":"priced","speed":"ultrafast","service_tier":"ultrafast"})", "ultrafast"},
      {R"({"model":"priced","inference_geo":"us"})", "us_only_factor"},
      {R"({"model":"priced","system":[{"cache_control":{"ttl":"1h"}}]})", "cache_write_1h"}};
  for (const auto& [request, why] : cases) {
    start(1, prices);
    EXPECT_EQ(ask(request).status, 403) << why;
    EXPECT_EQ(stop_cause().reason, reason::kRefusedByHost);
    EXPECT_THAT(stop_cause().message, HasSubstr(why));
  }
  EXPECT_TRUE(model_.requests().empty());
}

TEST_P(Budget, AReplyThatCannotBeBoundedIsTheLast) {
  start(100);
  model_.script(
      {{.cache_read_tokens = 5},
       {.cache_write_tokens = 5, .more_usage = R"({"input_tokens_details": {"cache_write_tokens": 5}})"}});
  ask();
  EXPECT_EQ(stop_cause().reason, "") << "a read costs no more than input";
  ask();
  EXPECT_THAT(stop_cause().message, HasSubstr("has no cache_write"));
}

TEST_P(Budget, RulesOutTheProvidersTools) {
  start(100, std::string("allow_server_tools = true\n") + kDollarAReply);
  ask(R"({"model":"m","tools":[{"type":"web_search"}]})");
  for (const test::ModelRequest& request : model_.requests())
    EXPECT_EQ(request.body.find("web_search"), std::string::npos);
  EXPECT_THAT(notices(), HasSubstr("max_budget_usd"));
}

class Models : public BrokerTest {
 protected:
  bool may_ask(const std::string& model) const { return ask(R"({"model":")" + model + "\"}").status == 200; }
};

TEST_F(Models, ARunKeepsToThoseThatItWasAllowed) {
  request_.models = {.patterns = {"main", "more-*"},
                     .side_models = {"side*"},
                     .aliases = {"family-*"},
                     .cli_chooses = false};
  open(AgentCli::claude, "allow_server_tools = true");
  for (const char* model : {"dear", "main-pro", "more-1,dear", "more-*"})
    EXPECT_FALSE(may_ask(model)) << model;
  EXPECT_EQ(ask(R"({"model":"main","tools":[{"type":"advisor_1","model":"dear"}]})").status, 400);
  EXPECT_TRUE(model_.requests().empty());
  EXPECT_THAT(notices(), HasSubstr("allowed_models"));

  for (const char* model : {"main", "main-20261001", "more-1", "side-1", "family-2", "family-2"})
    EXPECT_TRUE(may_ask(model)) << model;
  EXPECT_FALSE(may_ask("family-1"));
  EXPECT_EQ(ask(R"({"model":"main","fallbacks":[{"model":"dear"}]})").status, 200);
  EXPECT_EQ(model_.requests().back().body, R"({"model":"main"})");
  EXPECT_EQ(stop_cause().reason, "");
}

TEST_F(Models, ARunThatNamesNoneKeepsToItsFirstAndThoseThatCostNoMore) {
  for (const char* also_allowed : {"other", "usual"}) {
    request_.models = {.patterns = {also_allowed}, .side_models = {"side"}};
    open(AgentCli::claude,
         "prices = { usual = { input = 2, output = 10 }, cheap = { input = 1, output = 10 }, dear = { input "
         "= 1, output = 11 } }");
    for (const char* model : {"side", "usual", "cheap"}) EXPECT_TRUE(may_ask(model)) << model;
    for (const char* model : {"dear", "unpriced"}) EXPECT_FALSE(may_ask(model)) << model;
  }
}

}  // namespace
}  // namespace trimus::worker
