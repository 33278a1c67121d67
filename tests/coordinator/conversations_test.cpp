// Results, usage and replies.
#include "coordinator/store/deletion.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

HostProfile claude_host() {
  HostProfile host = sandbox_host();
  host.adapters[Adapter::claude_sandbox] = {};
  return host;
}

Outcome answered(std::optional<double> cost = 0.25, const std::string& model = "opus") {
  return {.exit_code = 0,
          .result = RunResult{.text = "done", .usage = Usage{model, 100, 10, 5, 1, cost}, .resumable = true}};
}

Outcome failed(const char* reason) {
  return {.state = State::failed, .failure = Failure{reason, "it failed"}};
}

class Conversations : public testing::Test {
 protected:
  std::string ask(Json fields = Json::object()) {
    if (!fields.contains("agent")) fields["adapter"] = "claude_sandbox";
    fields["prompt"] = "Fix\nthe test";
    return id_of(member_.post(kTasks, fields));
  }
  RunId finish_next(const Outcome& outcome) {
    RunId run = worker_.start_next();
    worker_.report(run, {}, outcome);
    return run;
  }
  std::string reply(const std::string& id) {
    return id_of(member_.post(kTasks + "/" + id + "/reply", {{"prompt", "Go on"}}));
  }
  std::string retry(const std::string& id) {
    return id_of(member_.post(kTasks + "/" + id + "/retry", Json::object()));
  }
  std::string refusal_of_reply(const std::string& id) {
    return verdict_of([&] { reply(id); }).message;
  }

  TestCoordinator coordinator_;
  TestWorker worker_{coordinator_, "holder", claude_host()};
  http::Client member_ = coordinator_.connect_as("member");
};

TEST_F(Conversations, EachRunKeepsItsResultAndTheTaskShowsTheLast) {
  const std::string id = ask({{"max_attempts", 2}});
  Outcome first = failed(reason::kAgentError);
  first.result = answered(std::nullopt).result;
  finish_next(first);
  EXPECT_EQ(coordinator_.show(id).at("result"), nullptr) << "it is queued again";
  finish_next(answered());

  const Json task = coordinator_.show(id);
  EXPECT_EQ(task.at("summary"), "Fix the test");
  EXPECT_EQ(task.at("result"), answered().result->to_json());
  EXPECT_EQ(task["runs"][0]["result"], first.result->to_json());
  const Json listed = coordinator_.list(kTasks).at(0).at("result");
  EXPECT_EQ(listed.at("cost_usd"), 0.25);
  EXPECT_FALSE(listed.contains("text"));
}

TEST_F(Conversations, AWorkersResultIsTamedAndBounded) {
  const std::string id = ask();
  Outcome outcome = answered(9e8, "a\x1b[2J" + std::string(5000, 'm'));
  outcome.result->text = "one\r\n\ttwo\x1b]0;x\a" + std::string(2 * kMiB, 'x');
  outcome.result->denied_tools.assign(500, "Bash\x1b" + std::string(1000, 't'));
  finish_next(outcome);

  const Json result = coordinator_.show(id).at("result");
  EXPECT_THAT(result.at("text").get<std::string>().substr(0, 40), StartsWith("one\r\n\ttwo\x1b]0;x\ax"));
  EXPECT_EQ(result.at("cost_usd"), nullptr);
  EXPECT_LT(to_text(result).size(), kMiB + 16 * kKiB);
  EXPECT_EQ(to_text({result.at("model"), result.at("denied_tools")}).find("\\u001b"), std::string::npos);
  EXPECT_THAT(to_text(result.at("incomplete")),
              testing::AllOf(testing::HasSubstr("result.text"), testing::HasSubstr("result.denied_tools")));
}

TEST_F(Conversations, SoAreItsQuestionAndItsData) {
  const auto ended_with = [&](const std::string& data) {
    const std::string id = ask();
    Outcome outcome = answered();
    outcome.result->question = "Why\x1b?" + std::string(kMiB, 'x');
    outcome.result->data = data;
    finish_next(outcome);
    return coordinator_.show(id);
  };
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  const Json result = ended_with(nested(32)).at("result");
  EXPECT_EQ(to_text(result.at("data")), nested(32));
  EXPECT_THAT(result.at("question").get<std::string>().substr(0, 20), StartsWith("Why\x1b?"));
  EXPECT_LT(to_text(result).size(), 40 * kKiB);
  EXPECT_FALSE(coordinator_.list(kTasks).at(0).at("result").contains("data"));

  for (const std::string& data : {nested(33), '"' + std::string(kMiB, 'x') + '"'}) {
    const Json task = ended_with(data);
    EXPECT_EQ(task.at("failure").at("reason"), reason::kBadResult);
    EXPECT_FALSE(task.at("result").contains("data") || task.at("result").contains("question"));
  }
}

TEST_F(Conversations, AReplyAddsOnlyAnUploadAndOnlyToAWorkspace) {
  const auto refusal = [&](const Json& fields, const Json& workspace) {
    const std::string path = kTasks + "/" + ask(fields) + "/reply";
    finish_next(answered());
    return verdict_of([&] { member_.post(path, {{"prompt", "x"}, {"workspace", workspace}}); }).message;
  };
  const Json upload{{"upload", std::string(64, 'a')}};
  EXPECT_THAT(refusal(Json::object(), upload), HasSubstr("began without a workspace"));
  EXPECT_THAT(refusal({{"interactive", true}}, upload), HasSubstr("no finished upload"));
  EXPECT_THAT(refusal({{"interactive", true}}, {{"git", "https://a.example/b"}}),
              StartsWith("workspace.git"));
}

TEST_F(Conversations, UsageCountsEveryAttemptAndKeepsUnknownCostsApart) {
  coordinator_.as_operator().post("/v1/companies/default/agents",
                                  {{"name", "fixer"}, {"adapter", "claude_sandbox"}});
  ask({{"agent", "fixer"}, {"max_attempts", 4}});
  Outcome spent = failed(reason::kAgentError);
  spent.result = answered().result;
  for (const Outcome& outcome :
       {spent, failed(reason::kWorkerRestarted), failed(reason::kCliMissing), answered()})
    finish_next(outcome);
  ask();
  finish_next(answered(std::nullopt, "haiku"));
  coordinator_.submit();
  finish_next(exited(0));

  const Json rows = coordinator_.list("/v1/usage", {}, 1);
  EXPECT_EQ(column(rows, "agent"), parse_json(R"([null, "fixer", "fixer"])"));
  EXPECT_EQ(column(rows, "model"), parse_json(R"(["haiku", null, "opus"])"));
  EXPECT_EQ(column(rows, "cost_usd"), parse_json("[null, 0, 0.5]"));
  EXPECT_EQ(column(rows, "runs_of_unknown_cost"), parse_json("[1, 1, 0]"));
  EXPECT_EQ(coordinator_.list("/v1/usage", {{"by", "company"}}), parse_json(R"([{"company": "default",
      "agent": null, "model": null, "runs": 5, "input_tokens": 300, "output_tokens": 30, "cache_read_tokens": 15,
      "cache_write_tokens": 3, "cost_usd": 0.5, "runs_of_unknown_cost": 2}])"));
  EXPECT_TRUE(coordinator_.list("/v1/usage", {{"since", format_timestamp(wall_now() + 1h)}}).empty());
  EXPECT_EQ(member_.get("/v1/usage").at("items"), rows);
  EXPECT_TRUE(coordinator_.connect_as("admin", "other").get("/v1/usage").at("items").empty());

  coordinator_.stop();
  Store(coordinator_.store.connect()).write([](Transaction& db) { delete_ended_tasks(db, wall_now() + 1h); });
  coordinator_.start();
  EXPECT_TRUE(coordinator_.list(kTasks).empty());
  EXPECT_EQ(coordinator_.list("/v1/usage"), rows) << "usage outlives its tasks";
}

TEST_F(Conversations, ARunThatHadNoCredentialCostsNothing) {
  const auto total = [&](const char* key) { return column(coordinator_.list("/v1/usage"), key); };
  Outcome outcome = failed(reason::kProviderAuth);
  ask();
  finish_next(outcome);
  EXPECT_EQ(total("runs_of_unknown_cost"), Json::array({0}));

  outcome.result.emplace();
  ask();
  finish_next(outcome);
  EXPECT_EQ(total("runs_of_unknown_cost"), Json::array({1}));
}

TEST(LostRun, CostsAnUnknownSumUntilItsWorkerReports) {
  TestCoordinator coordinator([](Settings& settings) { settings.terms.lease = 1s; });
  const TestWorker worker(coordinator, "silent", claude_host());
  const std::string id = id_of(coordinator.as_operator().post(
      kTasks, {{"adapter", "claude_sandbox"}, {"prompt", "x"}, {"max_attempts", 2}}));
  const RunId run = worker.start_next();
  const auto total = [&](const char* key) { return column(coordinator.list("/v1/usage"), key); };
  ASSERT_TRUE(test::eventually([&] { return total("runs_of_unknown_cost") == Json::array({1}); }));

  for (int repeat = 0; repeat < 2; ++repeat) worker.report(run, {}, answered());
  EXPECT_EQ(total("runs"), Json::array({1}));
  EXPECT_EQ(total("cost_usd"), Json::array({0.25}));
  EXPECT_EQ(coordinator.show(id)["runs"][0]["result"]["text"], "done");
  EXPECT_EQ(coordinator.show(id).at("result"), nullptr);
}

TEST_F(Conversations, AReplyContinuesOnTheWorkerThatHoldsIt) {
  const TestWorker stranger(coordinator_, "stranger", claude_host());
  const std::string first =
      ask({{"max_attempts", 3}, {"adapter_config", {{"setup", Json::array({"make"})}}}});
  const RunId first_run = finish_next(answered());
  const std::string second = reply(first);
  const RunId second_run = finish_next(answered());

  coordinator_.submit();
  const RunId busy = worker_.start_next();
  const std::string third = reply(second);
  const Json waiting = coordinator_.show(third);
  EXPECT_EQ(waiting.at("reply_to"), second);
  EXPECT_EQ(waiting.at("waiting_reason"),
            "only the worker holder holds the conversation, and it has no free slot");
  EXPECT_FALSE(stranger.claim());
  const protocol::Offer offer{CompanyId::initial(), TaskId::parse(third), 1};
  EXPECT_EQ(verdict_of([&] { stranger.confirm(offer, RunId::generate()); }).code, test::kRunIsSpent);

  worker_.report(busy, {}, exited(0));
  const Json sent = parse_json(worker_.confirm(worker_.claim().value(), RunId::generate()).spec);
  const TaskSpec spec = TaskSpec::read(Field(sent));
  EXPECT_EQ(spec.prompt, "Go on");
  EXPECT_EQ(spec.continues.value().conversation, first_run);
  EXPECT_EQ(spec.continues.value().previous, second_run);
  EXPECT_TRUE(spec.config.setup.empty());
  EXPECT_EQ(spec.max_attempts, 1);
  EXPECT_THAT(verdict_of([&] { coordinator_.as_operator().post(kTasks, sent); }).message,
              StartsWith("continues: the coordinator sets this"));
}

TEST_F(Conversations, AReplyThatCannotContinueSaysWhy) {
  const std::string command = id_of(member_.post(kTasks, task_with()));
  finish_next(exited(0));
  EXPECT_THAT(refusal_of_reply(command), HasSubstr("ran a command"));
  const std::string broken = ask();
  EXPECT_THAT(refusal_of_reply(broken), HasSubstr("is still queued"));
  finish_next(failed(reason::kProviderAuth));
  EXPECT_THAT(refusal_of_reply(broken), HasSubstr("left no conversation to continue (provider_auth)"));

  const std::string first = ask();
  finish_next(answered());
  const std::string second = reply(first);
  EXPECT_THAT(refusal_of_reply(first), HasSubstr("later turn, task " + second));
  finish_next(answered());
  const std::string third = reply(second);
  finish_next(answered());
  EXPECT_THAT(refusal_of_reply(first), HasSubstr("later turn, task " + third));
}

TEST_F(Conversations, AReplyTakesItsAgentsNewSettingsButIsRefusedNewInstructions) {
  const std::string agents = "/v1/companies/default/agents";
  const auto define = [&](const Json& config) {
    coordinator_.as_operator().post(agents + "/fixer",
                                    {{"adapter", "claude_sandbox"}, {"adapter_config", config}});
  };
  coordinator_.as_operator().post(agents, {{"name", "fixer"}, {"adapter", "claude_sandbox"}});
  define({{"instructions", "Be brief"}});
  const std::string first = ask({{"agent", "fixer"}});
  finish_next(answered());

  define({{"instructions", "Never push"}});
  EXPECT_THAT(refusal_of_reply(first), HasSubstr("other instructions"));
  define({{"instructions", "Be brief"}, {"model", "haiku"}});
  EXPECT_EQ(coordinator_.show(reply(first))["spec"]["adapter_config"]["model"], "haiku");
}

TEST_F(Conversations, AReplyCanBeRetriedOnlyIfItNeverReachedTheConversation) {
  const std::string first = ask();
  const RunId first_run = finish_next(answered());
  const std::string missed = reply(first);
  finish_next(failed(reason::kSecretUnavailable));
  EXPECT_THAT(refusal_of_reply(missed), HasSubstr("the turn before it, task " + first));

  const std::string again = retry(missed);
  EXPECT_EQ(coordinator_.show(again)["spec"]["continues"]["previous"], first_run.str());
  finish_next(answered());
  for (const std::string& id : {missed, again})
    EXPECT_THAT(verdict_of([&] { retry(id); }).message, HasSubstr("later turn, task " + again));
}

TEST_F(Conversations, AReplyWithTheSameKeyIsTheSameTask) {
  const std::string path = kTasks + "/" + ask({{"idempotency_key", "first"}}) + "/reply";
  finish_next(answered());
  const Json request{{"prompt", "Go on"}, {"idempotency_key", "second"}};
  const std::string id = id_of(member_.post(path, request));
  EXPECT_EQ(id_of(member_.post(path, request)), id);
  EXPECT_EQ(verdict_of([&] { member_.post(path, {{"prompt", "x"}, {"secrets", "A"}}); }).status, 400);
}

TEST_F(Conversations, AMemberContinuesOnlyItsOwnAndOnlyWhileItsGrantsLast) {
  http::Client& admin = coordinator_.as_operator();
  const std::string theirs = id_of(admin.post(kTasks, {{"adapter", "claude_sandbox"}, {"prompt", "x"}}));
  finish_next(answered());
  const std::string retried = retry(theirs);
  finish_next(answered());
  for (const std::string& id : {theirs, retried})
    EXPECT_THAT(refusal_of_reply(id), HasSubstr("only its own"));

  const auto share = [&](bool any_task) {
    admin.post("/v1/companies/default/secrets",
               {{"name", "KEY"}, {"value", "value"}, {"any_task", any_task}});
  };
  share(true);
  const std::string own = ask({{"secrets", "KEY"}});
  finish_next(answered());
  share(false);
  EXPECT_THAT(refusal_of_reply(own), HasSubstr("KEY is not one"));
  share(true);
  EXPECT_EQ(verdict_of([&] { admin.post(kTasks + "/" + own + "/reply", {{"prompt", "x"}}); }).status, 200);
}

}  // namespace
}  // namespace trimus::coordinator
