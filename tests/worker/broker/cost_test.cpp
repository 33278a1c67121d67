// What a broker says that a run has cost, and when it says that it does not know.

#include <nlohmann/json.hpp>

#include "tests/worker/broker/broker_fixture.h"
#include "worker/broker/bill.h"
#include "worker/broker/meter.h"

namespace trimus::worker {
namespace {

using test::ModelReply;
using testing::HasSubstr;

constexpr const char* kFullPrices =
    "prices.m = { input = 4, output = 20, cache_read = 0.2, cache_write = 5, cache_write_1h = 8, fast_factor "
    "= 3, "
    "us_only_factor = 1.1, long_prompt_tokens = 2000000, long_input_factor = 2, long_output_factor = 1.5 }";
constexpr const char* kTwoPrices = "prices.m = { input = 4, output = 20, long_prompt_tokens = 2000000 }";
constexpr std::uint64_t kMillion = 1'000'000;

class Costing : public BrokerTest {
 protected:
  // `more` is JSON whose keys join the request's.
  std::optional<double> cost(AgentCli cli, const char* prices, const ModelReply& reply,
                             const char* more = "{}") {
    open(cli, std::string("patience = 0\n") + prices);
    model_.script({reply});
    Json request = Json::parse(kSimpleRequest);
    request.update(Json::parse(more));
    ask(request.dump());
    broker_->close();
    return broker_->usage().value_or(Usage{.cost_usd = 0}).cost_usd;
  }
  std::string why_unknown() const { return broker_->cost_gap().value_or(CostGap()).why; }

  static ModelReply using_only(ModelReply reply) {
    if (reply.input_tokens == ModelReply().input_tokens) reply.input_tokens = 0;
    if (reply.output_tokens == ModelReply().output_tokens) reply.output_tokens = 0;
    return reply;
  }
};

TEST_F(Costing, EachKindOfTokenAndEachSurchargeHasItsOwnPriceAndNoneIsGuessed) {
  const struct {
    const char* price;
    AgentCli cli;
    ModelReply reply;
    double usd;
    const char* request = "{}";
  } cases[] = {
      {"cache_read", AgentCli::claude, {.cache_read_tokens = kMillion}, 0.2},
      {"cache_read", AgentCli::codex, {.cache_read_tokens = kMillion}, 0.2},
      {"cache_write", AgentCli::claude, {.cache_write_tokens = kMillion}, 5},
      {"cache_write",
       AgentCli::codex,
       {.input_tokens = kMillion,
        .more_usage = R"({"input_tokens_details": {"cache_write_tokens": 1000000}})"},
       5},
      {"cache_write_1h",
       AgentCli::claude,
       {.cache_write_tokens = kMillion,
        .more_usage = R"({"cache_creation": {"ephemeral_1h_input_tokens": 1000000}})"},
       8},
      {"long_input_factor",
       AgentCli::codex,
       {.input_tokens = 3 * kMillion, .output_tokens = kMillion},
       24 + 30},
      {"fast_factor", AgentCli::claude, {.output_tokens = kMillion}, 60, R"({"speed": "fast"})"},
      {"fast_factor", AgentCli::codex, {.output_tokens = kMillion, .service_tier = "priority"}, 60},
      {"us_only_factor",
       AgentCli::claude,
       {.output_tokens = kMillion, .more_usage = R"({"inference_geo": "us"})"},
       22},
  };
  for (const auto& c : cases) {
    EXPECT_DOUBLE_EQ(cost(c.cli, kFullPrices, using_only(c.reply), c.request).value_or(-1), c.usd) << c.price;
    EXPECT_EQ(cost(c.cli, kTwoPrices, using_only(c.reply), c.request), std::nullopt) << c.price;
    EXPECT_THAT(why_unknown(), HasSubstr(std::string("has no ") + c.price + " "));
  }
}

TEST_F(Costing, TheReplyDecidesTheTierAndEveryPassCounts) {
  EXPECT_EQ(
      cost(AgentCli::codex, kFullPrices, using_only({.output_tokens = kMillion, .service_tier = "default"}),
           R"({"service_tier": "priority"})"),
      20);
  EXPECT_EQ(cost(AgentCli::claude, kFullPrices,
                 using_only({.input_tokens = 500'000, .more_usage = R"({"iterations": [
                   {"type": "compaction", "input_tokens": 1000000}, {"type": "message", "input_tokens": 500000}]})"})),
            6);
}

TEST_F(Costing, WhatNoPriceCoversMakesTheCostUnknown) {
  const struct {
    AgentCli cli;
    ModelReply reply;
    const char* request;
    const char* why;
  } cases[] = {
      {AgentCli::codex, {.service_tier = "ultrafast"}, "{}", "ultrafast"},
      {AgentCli::codex, {}, R"({"prompt_cache_options": {"ttl": "12h"}})", "12h"},
      {AgentCli::codex, {.tool = "f", .cut = true}, "{}", "cut off"},
      {AgentCli::claude,
       {.more_usage = R"({"server_tool_use": {"web_search_requests": 1}})"},
       "{}",
       "web_search"},
      {AgentCli::claude,
       {.more_usage = R"({"iterations": [{"type": "advisor_message", "model": "other"}]})"},
       "{}",
       "advisor"},
      {AgentCli::claude,
       {.cache_write_tokens = 1},
       R"({"cache_control": {"ttl": "1h"}})",
       "which of two prices"},
      {AgentCli::claude, {.text = "a", .cut = true}, "{}", "cut off"},
      {AgentCli::claude, {.text = "a", .stream_error = "overloaded_error"}, "{}", "cut off"},
      {AgentCli::claude, {.input_tokens = 0, .output_tokens = 0}, "{}", "no usage"},
      {AgentCli::codex, {.input_tokens = 0, .output_tokens = 0}, "{}", "no usage"},
      {AgentCli::claude, {.status = 504}, "{}", "cut off"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(cost(c.cli, kFullPrices, c.reply, c.request), std::nullopt) << c.why;
    EXPECT_THAT(why_unknown(), HasSubstr(c.why));
  }
}

TEST_F(Costing, ARequestThatFailedBeforeTheModelWroteLeavesTheCostKnown) {
  for (const AgentCli cli : {AgentCli::claude, AgentCli::codex}) {
    for (const ModelReply& reply : {ModelReply{.status = 529}, ModelReply{.status = 400},
                                    using_only({.stream_error = "overloaded_error"})})
      EXPECT_EQ(cost(cli, kFullPrices, reply), 0) << reply.status;
  }
}

TEST_F(Costing, AReplyThatItsSenderLeftIsNeverSmallAndKnown) {
  open(AgentCli::claude, kFullPrices);
  model_.script({{}, {.text = "a", .output_tokens = kMillion, .pause = true}});
  ask();
  EXPECT_TRUE(broker_->usage().value().cost_usd);
  const auto quitter = ask_in_background();
  ASSERT_TRUE(test::eventually([&] { return !quitter->out().empty(); }));
  quitter->kill_and_wait();
  broker_->close();
  EXPECT_EQ(broker_->usage().value().cost_usd, std::nullopt);
  EXPECT_TRUE(broker_->cost_gap().value().lacks_tokens);
}

TEST(Bills, AreByTheModelThatAnsweredUnlessItOnlyRenamesTheOneThatWasAsked) {
  const PriceList prices{
      .tables = {{{"cheap", {.input = 1, .output = 1}}, {"alias", {.input = 2, .output = 2}}},
                 {{"cheap", {.input = 3, .output = 3}}, {"dear", {.input = 15, .output = 15}}}}};
  const auto cost = [&](const char* asked, const char* answered) {
    const Reading reading{.model = answered, .tokens = TokenCounts{.input = kMillion}, .is_final = true};
    return bill_for({.model = asked}, reading, prices).usage.cost_usd;
  };
  EXPECT_EQ(cost("cheap", "dear"), 15);
  EXPECT_EQ(cost("cheap", "cheap-20260101"), 1);
  EXPECT_EQ(cost("cheap", "unheard-of"), 1);
  EXPECT_EQ(cost("alias", "dear"), 2);
}

TEST(Bills, CountTheWholeLimitOfACutReplyButNotOfOneThatTheProviderEnded) {
  const PriceList prices{.tables = {{{"m", {.input = 0, .output = 1}}}}};
  const Demand demand{.model = "m", .most_output = kMillion};
  Meter meter(anthropic_api());
  meter.feed("data: {\"type\": \"content_block_start\"}\n\n");
  EXPECT_EQ(bill_for(demand, meter.reading(), prices).at_most.usd, 1);
  meter.feed("data: {\"type\": \"error\", \"error\": {\"type\": \"overloaded_error\"}}\n\n");
  const Bill bill = bill_for(demand, meter.reading(), prices);
  EXPECT_GT(bill.at_most.usd, 0);
  EXPECT_LT(bill.at_most.usd, 0.001);
  EXPECT_EQ(bill.usage.cost_usd, std::nullopt);
}

// `is_whole` says that the connection ended as it should.
std::optional<double> cost_of_stream(const ProviderApi& api, const std::string& stream,
                                     bool is_whole = true) {
  Meter meter(api);
  meter.feed(stream);
  if (is_whole) meter.finish();
  const PriceList prices{.tables = {{{"m", {.input = 0, .output = 1}}}}};
  const Bill bill = bill_for({.model = "m", .most_output = 2 * kMillion}, meter.reading(), prices);
  EXPECT_GE(bill.at_most.usd, 1) << stream;
  return bill.usage.cost_usd;
}

TEST(Bills, AreExactOrUnknownWhereverTheEventWithTheTotalsIsCut) {
  const struct {
    const ProviderApi& api;
    std::string opening, totals, ending;
  } cases[] = {
      {anthropic_api(),
       R"({"type":"message_start","message":{"usage":{"input_tokens":9,"output_tokens":1}}})",
       R"({"type":"message_delta","usage":{"output_tokens":1000000}})", R"({"type":"message_stop"})"},
      {openai_api(),
       R"({"type":"response.created","response":{"usage":{"input_tokens":9,"output_tokens":1}}})",
       R"({"type":"response.completed","response":{"usage":{"input_tokens":9,"output_tokens":1000000}}})",
       "[DONE]"}};
  for (const auto& c : cases) {
    const std::string start = "data: " + c.opening + "\n\ndata: ";
    const std::string end = "\n\ndata: " + c.ending;
    const std::string stream = std::string(start).append(c.totals).append(end);
    EXPECT_EQ(cost_of_stream(c.api, stream), 1) << "only the last blank line is missing";
    EXPECT_EQ(cost_of_stream(c.api, start + c.totals + "\n", false), std::nullopt);
    for (std::size_t size = 0; size < c.totals.size(); ++size) {
      const std::string cut = start + c.totals.substr(0, size);
      EXPECT_EQ(cost_of_stream(c.api, cut), std::nullopt) << cut;
      EXPECT_EQ(cost_of_stream(c.api, cut, false), std::nullopt) << cut;
      EXPECT_EQ(cost_of_stream(c.api, cut + end), std::nullopt) << cut << end;
    }
  }
  EXPECT_EQ(cost_of_stream(openai_api(),
                           "data: " + cases[1].opening + "\n\n" + R"(data: {"type":"response.completed"})"),
            std::nullopt);
}

TEST_F(BrokerTest, SaysWhenItHasDroppedANotice) {
  request_.models = {.cli_chooses = false};
  open();
  const auto ask_for = [&](int model) { ask(R"({"model":"m)" + std::to_string(model) + "\"}"); };
  for (int i = 0; i < 17; ++i) ask_for(i % 16);
  EXPECT_THAT(notices(), HasSubstr("m15"));
  EXPECT_FALSE(broker_->has_dropped_notices());
  ask_for(16);
  EXPECT_TRUE(broker_->has_dropped_notices());
}

TEST_F(Costing, EachPriceComesFromTheFirstTableThatStatesIt) {
  request_.prices = {.tables = {{{"m*", {.input = 100, .output = 100, .cache_read = 7}}},
                                {{"m", {.input = 200, .output = 200, .cache_read = 9, .cache_write = 11}}}}};
  const ModelReply reply{.input_tokens = kMillion,
                         .output_tokens = 0,
                         .cache_read_tokens = kMillion,
                         .cache_write_tokens = kMillion};
  EXPECT_EQ(cost(AgentCli::claude, "", reply), 100 + 7 + 11);
  EXPECT_EQ(cost(AgentCli::claude, "prices.'*' = { input = 1, output = 1 }", reply), 1 + 7 + 11);
  for (const char* dated : {R"({"model": "m-20261001"})", R"({"model": "m-2026-10-01"})"})
    EXPECT_EQ(cost(AgentCli::claude, "", reply, dated), 100 + 7 + 11);
  EXPECT_EQ(cost(AgentCli::claude, "", reply, R"({"model": "m-2"})"), std::nullopt);
}

}  // namespace
}  // namespace trimus::worker
