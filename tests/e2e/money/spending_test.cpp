#include <fmt/core.h>

#include <algorithm>

#include "tests/e2e/agent_world.h"
#include "tests/support/agent_clis.h"
#include "tests/support/expectations.h"

// What a run of the real CLIs can spend, and what Trimus says that it has spent.
namespace trimus::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Spending : public testing::TestWithParam<AgentSetup> {
 protected:
  void SetUp() override {
    SKIP_UNLESS_POSSIBLE(GetParam());
    world = std::make_unique<AgentWorld>(GetParam());
    world->start_worker();
  }

  bool is_claude() const { return world->cli() == AgentCli::claude; }
  std::string cheap() const { return is_claude() ? "claude-haiku-5-5" : "gpt-6-luna"; }
  std::string dear() const { return is_claude() ? "claude-opus-4-1" : "gpt-6-astra"; }

  // A script that uses the run's key, as a project's own tests might.
  ModelReply script_that_asks(const std::string& model, int times) const {
    return {
        .command = fmt::format(
            R"(for i in $(seq {}); do curl -s -o /dev/null -H "x-api-key: ${}" -d '{{"model": "{}", "stream": true}}' )"
            "http://broker.trimus.internal/v1/{}; done",
            times, is_claude() ? "ANTHROPIC_API_KEY" : "TRIMUS_BROKER_KEY", model,
            is_claude() ? "messages" : "responses")};
  }

  std::ptrdiff_t requests_for(const std::string& model) const {
    return std::ranges::count_if(world->model_requests(), [&](const ModelRequest& request) {
      return Json::parse(request.body)["model"] == model;
    });
  }

  std::unique_ptr<AgentWorld> world;
};

INSTANTIATE_TEST_SUITE_P(Native, Spending,
                         testing::Values(AgentSetup{Adapter::claude_sandbox},
                                         AgentSetup{Adapter::codex_sandbox}),
                         testing::PrintToStringParamName());

TEST_P(Spending, ABudgetHoldsAScriptWithNoPriceSetAnywhere) {
  world->model().script({script_that_asks(cheap(), 60), {.text = "Long.", .output_tokens = 40'000}});
  const AgentRun run =
      world->run("Run the tests", {{"model", is_claude() ? "haiku" : cheap()}, {"max_budget_usd", 0.05}});
  EXPECT_EQ(run.reason, "budget") << run;
  EXPECT_EQ(requests_for(cheap()), 1 + 3);
  EXPECT_NEAR(run.result["cost_usd"].get<double>(), 0.06005, 1e-9);
}

TEST_P(Spending, MaxTurnsHoldsAScript) {
  world->model().script({script_that_asks(cheap(), 60), {.text = "Short."}});
  const AgentRun run = world->run("Run the tests", {{"model", cheap()}, {"max_turns", 2}});
  EXPECT_EQ(run.reason, "turn_limit") << run;
  EXPECT_EQ(requests_for(cheap()), is_claude() ? 20 : 2);
}

TEST_P(Spending, AScriptGetsADearerModelOnlyIfTheTaskAllowsIt) {
  const auto ask_for_it = [&](const Json& config) {
    world->model().script({script_that_asks(dear(), 1), {.text = "Done."}});
    const AgentRun run = world->run("Run the tests", config);
    EXPECT_EQ(run.state, "succeeded") << config << run;
    return run.err;
  };
  for (const Json& config : {Json::object(), Json{{"model", is_claude() ? "opus" : "gpt-6.1-sol"}}})
    EXPECT_THAT(ask_for_it(config), HasSubstr("may not use the model \"" + dear() + "\""));
  EXPECT_EQ(requests_for(dear()), 0);
  EXPECT_THAT(ask_for_it({{"model", cheap()}, {"allowed_models", {dear().substr(0, 9) + "*"}}}),
              Not(HasSubstr("may not use")));
  EXPECT_EQ(requests_for(dear()), 1);
}

TEST_P(Spending, AnUnpricedModelTakesNoBudgetUntilAnOperatorPricesIt) {
  const Json budgeted{{"model", "own-model"}, {"max_budget_usd", 1}};
  const AgentRun refused = world->run("Hello", budgeted);
  EXPECT_EQ(refused.reason, "refused_by_host") << refused;
  EXPECT_THAT(refused.message, HasSubstr("trimus price set"));
  EXPECT_EQ(requests_for("own-model"), 0);
  const AgentRun unpriced = world->run("Hello", {{"model", "own-model"}});
  EXPECT_TRUE(unpriced.result["cost_usd"].is_null()) << unpriced.result;
  EXPECT_THAT(unpriced.err, HasSubstr("cost is unknown"));

  world->instance().must({"price", "set", "own-*", "--input", "1000", "--output", "5000"});
  const AgentRun priced = world->run("Hello", budgeted);
  EXPECT_EQ(priced.state, "succeeded") << priced;
  EXPECT_DOUBLE_EQ(priced.result["cost_usd"].get<double>(), 0.2);
}

TEST_P(Spending, ACutReplyLeavesTheCostUnknown) {
  world->model().script({script_that_asks(cheap(), 1), {.text = "Half", .cut = true}, {.text = "Done."}});
  const AgentRun run = world->run("Run the tests", {{"model", cheap()}});
  EXPECT_EQ(run.state, "succeeded") << run;
  EXPECT_TRUE(run.result["cost_usd"].is_null()) << run.result;
  EXPECT_THAT(run.err, HasSubstr("a reply was cut off"));
  EXPECT_EQ(world->instance().json({"usage"}).at(0)["runs_of_unknown_cost"], 1);
}

ModelReply subagent_on(const std::string& alias) {
  return {.tool = "Agent",
          .tool_input = to_text({{"description", "look"},
                                 {"prompt", "Look around"},
                                 {"model", alias},
                                 {"subagent_type", "general-purpose"},
                                 {"run_in_background", false}})};
}

TEST(ClaudesModels, ASubagentMayUseTheSideModelACheaperOneByDefaultAndTheFallback) {
  SKIP_UNLESS_AGENT_CLIS();
  AgentWorld world({Adapter::claude_sandbox});
  world.start_worker();
  const struct {
    Json config;
    const char* subagent;
    bool is_allowed;
  } cases[] = {{Json::object(), "sonnet", true},
               {Json::object(), "fable", false},
               {{{"model", "sonnet[1m]"}}, "haiku", true},
               {{{"model", "haiku"}}, "sonnet", false},
               {{{"model", "haiku"}, {"allowed_models", {"sonnet"}}}, "sonnet", true},
               {{{"model", "haiku"}, {"extra_args", {"--fallback-model", "sonnet"}}}, "sonnet", true}};
  for (const auto& c : cases) {
    world.model().script({subagent_on(c.subagent), {.text = "Done."}});
    const std::size_t before = world.model_requests().size();
    const AgentRun run = world.run("Delegate", c.config);
    EXPECT_EQ(run.state, "succeeded") << c.config << run;
    const std::string second = Json::parse(world.model_requests().at(before + 1).body)["model"];
    EXPECT_EQ(second.find(c.subagent) != std::string::npos, c.is_allowed) << c.config << second;
  }
}

// The pinned claude knows the list prices of its models, and its estimate is in the raw log.
TEST(ShippedPrices, AgreeWithClaudesOwnForEachAlias) {
  SKIP_UNLESS_AGENT_CLIS();
  AgentWorld world({Adapter::claude_sandbox});
  world.start_worker();
  world.model().script(
      {{.text = "Done.",
        .input_tokens = 1100,
        .output_tokens = 1300,
        .cache_read_tokens = 170'000,
        .cache_write_tokens = 19'000,
        .more_usage =
            R"({"cache_creation": {"ephemeral_1h_input_tokens": 7000, "ephemeral_5m_input_tokens": 12000}})"}});
  for (const char* alias : {"haiku", "sonnet", "opus", "fable"}) {
    // With a budget, a model that Trimus cannot price would fail the run.
    const AgentRun run = world.run("Hello", {{"model", alias}, {"max_budget_usd", 100}});
    ASSERT_EQ(run.state, "succeeded") << run;
    const std::string raw = world.instance().must({"logs", run.id, "--raw"});
    const std::string key = "\"total_cost_usd\":";
    EXPECT_NEAR(run.result["cost_usd"].get<double>(), std::stod(raw.substr(raw.rfind(key) + key.size())),
                1e-9)
        << alias;
  }
}

TEST(WorkersPrices, WinOverTheCoordinatorsAndOverClaudesEstimate) {
  SKIP_UNLESS_AGENT_CLIS();
  AgentWorld world({Adapter::claude_sandbox});
  world.instance().must(
      {"price", "set", "claude-*", "--input", "900", "--output", "900", "--cache-read", "3"});
  world.start_worker({.config = "providers.anthropic.prices.'*' = { input = 0, output = 0.5 }\n"});
  world.model().script({{.command = "true", .output_tokens = 100'000},
                        {.text = "Done.", .output_tokens = 0, .cache_read_tokens = 10'000}});
  const AgentRun run = world.run("Hello", {{"max_budget_usd", 1}});
  EXPECT_EQ(run.state, "succeeded") << run;
  EXPECT_DOUBLE_EQ(run.result["cost_usd"].get<double>(), 0.05 + 0.03);
}

TEST(ClaudesEstimate, NeverStandsInForAMissingPrice) {
  SKIP_UNLESS_AGENT_CLIS();
  AgentWorld world({Adapter::claude_sandbox});
  world.start_worker();
  world.model().script(
      {{.text = "Done.", .more_usage = R"({"server_tool_use": {"web_search_requests": 1}})"}});
  const AgentRun run = world.run("Hello");
  EXPECT_TRUE(run.result["cost_usd"].is_null()) << run.result;
  EXPECT_THAT(run.err, testing::HasSubstr("cost is unknown"));
}

}  // namespace
}  // namespace trimus::test
