// What a broker counts, when it stops a run, and that the real CLIs get on with it.

#include "shared/text/strings.h"
#include "tests/support/agent_clis.h"
#include "tests/support/loopback.h"
#include "tests/worker/broker/broker_fixture.h"

namespace trimus::worker {
namespace {

using test::eventually;
using test::ModelReply;
using testing::HasSubstr;
using testing::Not;

class Accounting : public BrokerTest, public testing::WithParamInterface<AgentCli> {
 protected:
  bool is_claude() const { return GetParam() == AgentCli::claude; }
  void start(const std::string& settings = "") { open(GetParam(), settings); }
  std::string trouble() const { return broker_->failure().value_or(Failure{}).reason; }

  // How many requests it takes until the run is told to stop.
  int requests_until_stopped() const {
    int count = 0;
    for (; count < 20 && stop_cause().reason.empty(); ++count) ask();
    return count;
  }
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
  for (int i = 0; i < 5; ++i) ask();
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

TEST_P(Accounting, LastingTroubleStopsTheRunAndPassingTroubleDoesNot) {
  const struct {
    ModelReply reply;
    const char* reason;
    int requests;
  } cases[] = {
      {{.status = 429}, reason::kRateLimited, 4},
      {{.stream_error = "rate_limit_exceeded"}, reason::kRateLimited, 4},
      {{.status = 529}, reason::kProviderUnavailable, 8},
      {{.cut = true}, reason::kProviderUnavailable, 8},
      {{.stream_error = "overloaded_error"}, reason::kProviderUnavailable, 8},
      {{.hang = true}, reason::kProviderUnavailable, 2},
  };
  for (const auto& c : cases) {
    start(c.reply.hang ? "timeout = '2s'" : "");
    model_.script({c.reply, {}, c.reply});
    ask();
    EXPECT_EQ(trouble(), c.reason);
    ask();
    EXPECT_EQ(trouble(), "");
    EXPECT_EQ(requests_until_stopped(), c.requests) << c.reason;
    EXPECT_EQ(stop_cause().reason, c.reason);
  }
}

TEST_F(BrokerTest, SaysWhenToRetryAndGivesUpOnALongWait) {
  open();
  model_.script({{.status = 429},
                 {.status = 429, .headers = {{"Retry-After", "7"}}},
                 {.status = 429, .headers = {{"Retry-After", "3600"}}}});
  EXPECT_THAT(ask().text, HasSubstr("retry-after: 1\r"));
  EXPECT_THAT(ask().text, HasSubstr("retry-after: 7\r"));
  ask();
  EXPECT_THAT(stop_cause().message, HasSubstr("try again in 1h"));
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
  start();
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
