// What a broker counts, when it stops a run, and that the real CLIs get on with it.

#include "shared/text/strings.h"
#include "tests/support/agent_clis.h"
#include "tests/support/loopback.h"
#include "tests/worker/broker/broker_fixture.h"
#include "worker/broker/patience.h"

namespace trimus::worker {
namespace {

using test::eventually;
using test::ModelReply;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Accounting : public BrokerTest, public testing::WithParamInterface<AgentCli> {
 protected:
  bool is_claude() const { return GetParam() == AgentCli::claude; }
  void start(const std::string& settings = "") { open(GetParam(), settings); }
  std::string trouble() const { return broker_->failure().value_or(Failure{}).reason; }
};

std::string name_of(const testing::TestParamInfo<AgentCli>& info) {
  return std::string(to_string(info.param));
}
INSTANTIATE_TEST_SUITE_P(, Accounting, testing::Values(AgentCli::claude, AgentCli::codex), name_of);

TEST_P(Accounting, AddsUpStreamedAndWholeReplies) {
  start();
  EXPECT_FALSE(broker_->usage());
  model_.script({{.text = "a",
                  .input_tokens = 1000,
                  .output_tokens = 200,
                  .cache_read_tokens = 30,
                  .cache_write_tokens = 4,
                  .dribble = true}});
  ask();
  ask(R"({"model":"m"})");
  EXPECT_EQ(broker_->usage(), (Usage{"m", 2000, 400, 60, is_claude() ? 8U : 0U, std::nullopt}));
}

TEST_P(Accounting, KnowsTheCostOnlyWhileEveryModelHasPrices) {
  start(
      "prices.'m*' = { input = 1, output = 1 }\nprices.'main*' = { input = 2, output = 10, cache_read = 0.5 "
      "}");
  model_.script({{.input_tokens = 1'000'000, .output_tokens = 100'000, .cache_read_tokens = 500'000}, {}});
  ask(R"({"model":"main-1"})");
  EXPECT_EQ(broker_->usage().value().cost_usd, 3.25);
  ask(R"({"model":"side"})");
  EXPECT_EQ(broker_->usage(), (Usage{"main-1", 1'000'100, 100'020, 500'000, 0, std::nullopt}));
}

TEST_F(BrokerTest, CountsAReplyThatTheRunsEndCutShortAndGivesItNoCost) {
  open(AgentCli::claude, "prices.m = { input = 1, output = 1 }");
  model_.script({{.text = "a", .pause = true}});
  const auto client = ask_in_background();
  ASSERT_TRUE(eventually([&] { return !client->out().empty(); }));
  broker_->close();
  EXPECT_EQ(broker_->usage(), (Usage{.model = "m", .input_tokens = 100}));
  EXPECT_NE(client->wait(), 0);
  EXPECT_FALSE(broker_->failure());
}

TEST_P(Accounting, StopsAtTheTurnAfterTheLastAndCountsNoFailedOne) {
  request_.max_turns = 2;
  start();
  model_.script({{.status = 500}, {.status = 400}, {.cut = true}, {}});
  for (int i = 0; i < 4; ++i) ask();
  EXPECT_EQ(trouble(), "");
  EXPECT_EQ(ask().status, 403);
  EXPECT_EQ(stop_cause().reason, reason::kTurnLimit);
  EXPECT_EQ(model_.requests().size(), 5U);
}

TEST_P(Accounting, ARefusedKeyStopsTheRunAtOnce) {
  for (const int status : {401, 403}) {
    start();
    model_.script({{.text = "provider's words", .status = status}});
    EXPECT_THAT(ask().text, HasSubstr("x-should-retry: false"));
    EXPECT_EQ(stop_cause().reason, reason::kProviderAuth);
    EXPECT_THAT(stop_cause().message, HasSubstr("the worker's"));
    EXPECT_EQ(stop_cause().message.find("provider's words") != std::string::npos, status == 403);
    ask();
  }
  EXPECT_EQ(model_.requests().size(), 2U);
}

TEST_P(Accounting, PassingTroubleIsWaitedOutAndTheRunNeverSeesIt) {
  start();
  model_.script({{.status = 429, .headers = {{"Retry-After", "1"}}}, {.status = 529}, {.text = "Back."}});
  EXPECT_THAT(ask().text, HasSubstr("Back."));
  EXPECT_EQ(model_.requests().size(), 3U);
  EXPECT_EQ(trouble(), "");
  EXPECT_THAT(notices(), HasSubstr("answered 529; trying again for up to 5m"));
}

TEST_P(Accounting, TroubleThatOutlastsThePatienceStopsTheRun) {
  const std::pair<ModelReply, const char*> cases[] = {
      {{.status = 429}, reason::kRateLimited},
      {{.stream_error = "rate_limit_exceeded"}, reason::kRateLimited},
      {{.status = 529}, reason::kProviderUnavailable},
      {{.cut = true}, reason::kProviderUnavailable},
      {{.stream_error = "overloaded_error"}, reason::kProviderUnavailable},
      {{.hang = true}, reason::kProviderUnavailable},
  };
  for (const auto& [reply, cause] : cases) {
    start(std::string("patience = '1s'\n") + (reply.hang ? "timeout = '1s'" : ""));
    model_.script({reply});
    const std::size_t before = model_.requests().size();
    for (int asked = 0; asked < 3 && stop_cause().reason.empty(); ++asked) ask();
    EXPECT_EQ(stop_cause().reason, cause);
    EXPECT_GE(model_.requests().size() - before, 2U) << cause;
  }
}

TEST(Patience, GoesByTimeAndKeepsToTheProvidersWish) {
  using namespace std::chrono_literals;
  Patience patience(5min);
  const Deadline began = Clock::now();
  Deadline now = began;
  int attempts = 1;
  for (; const auto next = patience.note({.retry = Setback::Retry::soon}, now, now); ++attempts) {
    ASSERT_GE(*next - now, attempts < 10 ? 1s : 0s);
    ASSERT_LE(*next - now, 15s);
    now = *next;
  }
  EXPECT_EQ(now - began, 5min);
  now += 1h;  // A new spell.
  EXPECT_EQ(patience.note({.retry = Setback::Retry::soon, .retry_after = 70s}, now, now), now + 70s);
  EXPECT_EQ(patience.note({.retry = Setback::Retry::never}, now, now), std::nullopt);
}

TEST_F(BrokerTest, GivesUpAtOnceOnAWaitThatIsLongerThanItsPatience) {
  open();
  model_.script({{.status = 429, .headers = {{"Retry-After", "3600"}}}});
  ask();
  EXPECT_THAT(stop_cause().message, HasSubstr("try again in 1h"));
  EXPECT_EQ(model_.requests().size(), 1U);
}

TEST_P(Accounting, AnExhaustedQuotaIsNoRateLimit) {
  for (const ModelReply& reply : {ModelReply{.status = 402},
                                  {.text = "Your credit balance is too low", .status = 400},
                                  {.stream_error = "insufficient_quota"}}) {
    start();
    model_.script({reply});
    ask();
    EXPECT_EQ(stop_cause().reason, reason::kQuotaExhausted);
    EXPECT_THAT(stop_cause().message, AllOf(HasSubstr("add credit"), Not(HasSubstr("try again"))));
  }
  EXPECT_EQ(model_.requests().size(), 3U);
}

TEST_F(BrokerTest, ARefusalEndsTheRunOnlyForItsMainModel) {
  open();
  model_.script({{}, {.status = 403}});
  ask();
  EXPECT_EQ(ask(R"({"model":"side","stream":true})").status, 403);
  EXPECT_EQ(stop_cause().reason, "");
  EXPECT_THAT(notices(), HasSubstr("do without that model"));
  ask();
  EXPECT_EQ(stop_cause().reason, reason::kProviderAuth);
}

TEST_F(BrokerTest, ASideModelsRepliesThatBreakOffUseUpTurns) {
  request_.max_turns = 3;
  open(AgentCli::claude, "patience = 0");
  model_.script({{}, {.text = "a", .cut = true}});
  ask();
  for (int asked = 0; asked < 3; ++asked) ask(R"({"model":"side","stream":true})");
  EXPECT_EQ(stop_cause().reason, reason::kTurnLimit);
  EXPECT_EQ(model_.requests().size(), 3U);
}

TEST_P(Accounting, AGatewayGetsItsHeadersAndTheRunNeitherSetsNorSeesThem) {
  const std::string settings = "headers = { X-Team = 'research', X-Gateway-Key = { env = 'GATEWAY_KEY' } }";
  EXPECT_THAT(refusal_to_open(GetParam(), settings).message, HasSubstr("no variable GATEWAY_KEY"));
  worker_environment_["GATEWAY_KEY"] = "gateway-key-0123456789";
  start(settings);
  model_.script({{.text = "Your key is gateway-key-0123456789, research team"}});
  EXPECT_THAT(ask(kSimpleRequest, {"-H", "X-Team: other"}).text,
              HasSubstr("Your key is [redacted], research team"));
  EXPECT_EQ(model_.requests().at(0).header("x-team"), "research");
  EXPECT_EQ(model_.requests().at(0).header("x-gateway-key"), "gateway-key-0123456789");
}

TEST_F(BrokerTest, RequestsThatFailTogetherCountOnce) {
  open();
  model_.script({{.text = "a", .pause = true, .stream_error = "rate_limit_error"}});
  std::vector<std::unique_ptr<test::BackgroundProcess>> clients(6);
  for (auto& client : clients) client = ask_in_background();
  ASSERT_TRUE(eventually([&] { return model_.requests().size() == clients.size(); }));
  model_.resume();
  for (const auto& client : clients) client->wait();
  EXPECT_EQ(broker_->failure().value().reason, reason::kRateLimited);
  EXPECT_EQ(stop_cause().reason, "");
}

TEST_P(Accounting, AProviderThatIsDownIsUnavailable) {
  const test::LoopbackPort closed;
  base_url_ = "http://127.0.0.1:" + std::to_string(closed.port);
  start("patience = '1s'");
  EXPECT_EQ(ask().status, 502);
  EXPECT_EQ(trouble(), reason::kProviderUnavailable);
}

class RealCli : public Accounting {
 protected:
  void SetUp() override { SKIP_UNLESS_AGENT_CLIS(); }

  CommandResult run_cli(const std::string& more_flags = "") const {
    const fs::path home = scratch_.path() / "home";
    const fs::path temporary = scratch_.path() / "tmp";
    for (const fs::path& directory : {home, temporary}) fs::create_directory(directory);
    Command command{.environment = test::bare_environment(), .directory = scratch_.path()};
    command.environment.insert({{"HOME", home},
                                {"TMPDIR", temporary},
                                {"ANTHROPIC_BASE_URL", url("")},
                                {"ANTHROPIC_API_KEY", broker_->placeholder_key()},
                                {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"}});
    const std::string flags =
        is_claude() ? "-p --setting-sources= --strict-mcp-config --allowedTools=Bash,WebSearch"
                    : "exec --skip-git-repo-check -s danger-full-access -c analytics.enabled=false "
                      "-c features.plugins=false -c model_provider=b -c model_providers.b.name=b "
                      "-c model_providers.b.env_key=ANTHROPIC_API_KEY -c model_providers.b.base_url=" +
                          url("/v1");
    command.argv = split(flags + more_flags, ' ');
    command.argv.insert(command.argv.begin(), test::agent_cli(GetParam()));
    return run_command(command, Clock::now() + 2 * test::kPatience, "Do it.");
  }
};
INSTANTIATE_TEST_SUITE_P(, RealCli, testing::Values(AgentCli::claude, AgentCli::codex), name_of);

TEST_P(RealCli, WorksThroughTheBrokerAndRecoversFromARateLimit) {
  start();
  model_.script({{.status = 429}, {.command = "echo hello > out.txt", .code_mode = true}, {.text = "Done."}});
  const CommandResult result = run_cli();
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, HasSubstr("Done."));
  EXPECT_EQ(read_file(scratch_.path() / "out.txt"), "hello\n");
  EXPECT_FALSE(broker_->failure());
  EXPECT_EQ(broker_->usage().value().output_tokens, 40U);
  EXPECT_THAT(notices(), Not(HasSubstr("refused")));
}

TEST_P(RealCli, GetsNoWebSearchFromTheProvider) {
  start();
  if (is_claude())
    model_.script({{.tool = "WebSearch", .tool_input = R"({"query":"news"})"}, {.text = "Done."}});
  // codex offers its default model no such tool.
  EXPECT_EQ(run_cli(is_claude() ? "" : " -m other-model").status, 0);
  for (const test::ModelRequest& request : model_.requests())
    EXPECT_EQ(request.body.find(R"("type":"web_search)"), std::string::npos);
  EXPECT_THAT(notices(), HasSubstr("web_search"));
}

}  // namespace
}  // namespace trimus::worker
