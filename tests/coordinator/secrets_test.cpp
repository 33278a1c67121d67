// Secrets, agents, and who gets which.
#include "shared/protocol/recall.h"
#include "shared/text/encoding.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kSecrets = "/v1/companies/default/secrets";
const std::string kAgents = "/v1/companies/default/agents";

HostProfile agent_host() {
  HostProfile host = sandbox_host({"gpu", "cpu", "eu"});
  for (const Adapter adapter : {Adapter::claude_sandbox, Adapter::codex_sandbox}) host.adapters[adapter] = {};
  host.default_adapter = Adapter::claude_sandbox;
  return host;
}

Json naming(const std::string& secret) { return task_with({{"secrets", secret}}); }
Json for_agent(const std::string& agent) { return {{"agent", agent}, {"prompt", "work"}}; }
Json cloning_for(const std::string& agent) {
  return {{"agent", agent}, {"prompt", "work"}, {"workspace", {{"git", "https://git.example/a.git"}}}};
}

class Secrets : public testing::Test {
 protected:
  void set(const std::string& name, bool any_task = false) {
    admin_.post(kSecrets, {{"name", name}, {"value", "value of " + name}, {"any_task", any_task}});
  }
  static Environment values(const std::vector<std::string>& names) {
    Environment secrets;
    for (const std::string& name : names) secrets[name] = "value of " + name;
    return secrets;
  }
  static Verdict post(http::Client& who, const std::string& path, const Json& body = Json::object()) {
    return verdict_of([&] { who.post(path, body); });
  }
  // Runs the waiting task to its end, and gives what its worker was sent.
  RunSecrets run_next() {
    const RunId run = RunId::generate();
    protocol::Assignment reply = worker_.confirm(worker_.claim().value(), run);
    reply.secrets.for_worker.erase("TRIMUS_HISTORY_KEY");
    EXPECT_THAT(reply.spec, Not(HasSubstr("value of")));
    worker_.report(run, {}, exited(0));
    return reply.secrets;
  }
  RunSecrets run_as(http::Client& who, const Json& task) {
    who.post(kTasks, task);
    return run_next();
  }
  void allow_git() { admin_.post(kEgress + "/rules", {{"rules", Json::array({"git.example"})}}); }
  static Json cloning_with(Json task, const std::string& secret) {
    task["workspace"] = {{"git", "https://git.example/a.git"}, {"secret", secret}};
    return task;
  }

  TestCoordinator coordinator_;
  TestWorker worker_{coordinator_, "host", agent_host()};
  http::Client admin_ = coordinator_.connect_as("admin");
  http::Client member_ = coordinator_.connect_as("member");
};

TEST_F(Secrets, ARecallGivesTheRunsOwnWorkerItsKeyAndNoValueUntilItHasReported) {
  set("ONE");
  admin_.post(kTasks, naming("one"));
  const RunId run = RunId::generate();
  const protocol::Assignment first = worker_.confirm(worker_.claim().value(), run);
  const auto recall = [&](const TestWorker& who) {
    return http::Client(coordinator_.options({}, who.identity))
        .get(http::with_query(protocol::kRecallPath, {{"company", "default"}, {"run", run.str()}}));
  };
  const Json answer = recall(worker_);
  EXPECT_THAT(answer.dump(), Not(HasSubstr("value of")));
  const auto again = protocol::Assignment::read(Field(answer));
  EXPECT_EQ(again.secrets.for_worker, first.secrets.for_worker);
  EXPECT_EQ(again.submitter, first.submitter);

  const TestWorker other(coordinator_, "other");
  EXPECT_EQ(verdict_of([&] { recall(other); }).code, protocol::code::kUnknownRun);
  worker_.report(run, {}, exited(0));
  EXPECT_EQ(verdict_of([&] { recall(worker_); }).status, 409);
}

TEST_F(Secrets, AValueGoesOnlyToTheRunThatNamesIt) {
  set("ONE");
  set("TWO");
  const std::string id = id_of(admin_.post(kTasks, naming("one")));
  EXPECT_EQ(run_next().for_run, values({"ONE"}));
  EXPECT_EQ(run_as(admin_, task_with()).for_run, values({}));

  const Json replaced = admin_.post(kSecrets, {{"name", "TWO"}, {"value", "value of next"}});
  EXPECT_EQ(run_as(admin_, naming("TWO")).for_run.at("TWO"), "value of next");
  for (const Json& reply :
       {replaced, admin_.get(kSecrets), coordinator_.show(id), admin_.remove(kSecrets + "/TWO")})
    EXPECT_THAT(to_text(reply), Not(HasSubstr("value of")));
  EXPECT_THAT(coordinator_.dump(), Not(HasSubstr("value of")));
}

TEST_F(Secrets, ASealedValueOpensOnlyUnderItsOwnCompanyAndName) {
  for (const char* name : {"KEPT", "RENAMED", "FOREIGN"}) set(name);
  http::Client other = coordinator_.connect_as("admin", "other");
  EXPECT_TRUE(other.get("/v1/companies/other/secrets").at("items").empty());
  EXPECT_EQ(post(other, "/v1/companies/other/tasks", naming("KEPT")).status, 400);

  other.post("/v1/companies/other/secrets", {{"name", "FOREIGN"}, {"value", "theirs"}});
  coordinator_.store.execute(
      "UPDATE secrets SET sealed_value = (SELECT sealed_value FROM secrets WHERE name = 'KEPT') "
      "WHERE name = 'RENAMED'; "
      "UPDATE secrets SET sealed_value = (SELECT sealed_value FROM secrets WHERE company = 'other') "
      "WHERE name = 'FOREIGN'");
  EXPECT_EQ(run_as(admin_, naming("KEPT,RENAMED,FOREIGN")).for_run, values({"KEPT"}));
}

TEST_F(Secrets, ABadOneIsRefusedWithoutBeingRepeated) {
  const std::pair<Json, const char*> cases[] = {
      {{{"name", "sk-hunter2"}, {"value", "x"}}, "name"},
      {{{"name", "TRIMUS_HOME"}, {"value", "hunter2"}}, "reserved"},
      {{{"name", "A"}, {"value", ""}}, "empty"},
      {{{"name", "A"}, {"value", Json::array({"hunter2"})}}, "string"},
      {{{"name", "A"}, {"value", std::string("hunter2\0", 8)}}, "NUL"},
      {{{"name", "A"}, {"value", "hunter2" + std::string(64 * kKiB, 'x')}}, "limits.value_size"},
  };
  for (const auto& [body, complaint] : cases) {
    const std::string message = post(admin_, kSecrets, body).message;
    EXPECT_THAT(message, HasSubstr(complaint));
    EXPECT_THAT(message, Not(HasSubstr("hunter2")));
  }
  EXPECT_THAT(
      verdict_of([&] { admin_.send("POST", kSecrets, R"({"name": "A", "value": "hunter2)"); }).message,
      Not(HasSubstr("hunter2")));
  EXPECT_TRUE(admin_.get(kSecrets).at("items").empty());
}

TEST_F(Secrets, AMemberCannotUseOrDetectOneThatWasNotGranted) {
  allow_git();
  const Verdict absent = post(member_, kTasks, naming("PRIVATE"));
  EXPECT_THAT(post(admin_, kTasks, naming("PRIVATE")).message, HasSubstr("trimus secret set PRIVATE"));
  set("PRIVATE");
  set("SHARED", true);
  EXPECT_EQ(absent.status, 403);
  EXPECT_EQ(post(member_, kTasks, naming("PRIVATE")).message, absent.message);
  EXPECT_EQ(post(member_, kTasks, cloning_with(task_with(), "PRIVATE")).status, 403);
  EXPECT_EQ(column(member_.get(kSecrets).at("items"), "name"), Json::array({"SHARED"}));

  EXPECT_EQ(run_as(member_, naming("SHARED")).for_run, values({"SHARED"}));
  const RunSecrets for_git = run_as(member_, cloning_with(naming("SHARED"), "SHARED"));
  EXPECT_EQ(for_git.for_worker, values({"SHARED"}));
  EXPECT_EQ(for_git.for_run, values({}));
}

TEST_F(Secrets, ARetryBorrowsNobodysGrant) {
  set("KEY", true);
  const std::string admins = id_of(admin_.post(kTasks, naming("KEY")));
  const std::string members = id_of(member_.post(kTasks, naming("KEY")));
  run_next();
  run_next();
  set("KEY", false);
  EXPECT_EQ(post(member_, kTasks + "/" + admins + "/retry").status, 403);
  EXPECT_EQ(post(member_, kTasks + "/" + members + "/retry").status, 403);
  EXPECT_EQ(post(admin_, kTasks + "/" + members + "/retry").status, 403) << "the command is still a member's";
  admin_.post(kTasks + "/" + admins + "/retry", Json::object());
  EXPECT_EQ(run_next().for_run, values({"KEY"}));
}

TEST_F(Secrets, AGrantWithdrawnWhileATaskIsQueuedIsNotHonoured) {
  const Json holder = naming("KEY");
  const std::pair<Json, std::function<void()>> cases[] = {
      {naming("KEY"), [&] { set("KEY", false); }},
      {naming("KEY"), [&] { admin_.remove(kSecrets + "/KEY"); }},
      {for_agent("holder"), [&] { admin_.post(kAgents + "/holder", task_with()); }},
      {for_agent("holder"), [&] { admin_.remove(kAgents + "/holder"); }},
  };
  admin_.post(kAgents, task_with({{"name", "holder"}}));
  for (const auto& [task, withdraw] : cases) {
    set("KEY", !task.contains("agent"));
    admin_.post(kAgents + "/holder", holder);
    EXPECT_EQ(run_as(member_, task).for_run, values({"KEY"}));
    member_.post(kTasks, task);
    withdraw();
    EXPECT_EQ(run_next().for_run, values({}));
  }
}

TEST_F(Secrets, AProvidersKeyGoesToTheWorkerAloneAndOnlyIfItCouldHaveBeenNamed) {
  allow_git();
  for (const char* name : {"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY"}) set(name);
  admin_.post(kAgents,
              {{"name", "keyed"}, {"adapter", "claude_sandbox"}, {"secrets", "CLAUDE_CODE_OAUTH_TOKEN"}});
  const Json claude{{"adapter", "claude_sandbox"}, {"prompt", "work"}};
  const struct {
    const char* why;
    http::Client& who;
    Json task;
    std::vector<std::string> sent;
  } cases[] = {
      {"an admin's", admin_, claude, {"ANTHROPIC_API_KEY"}},
      {"either CLI may take it", admin_, {{"prompt", "work"}}, {"ANTHROPIC_API_KEY", "OPENAI_API_KEY"}},
      {"a command needs none", admin_, task_with(), {}},
      {"a member's", member_, claude, {}},
      {"through an agent", member_, for_agent("keyed"), {"CLAUDE_CODE_OAUTH_TOKEN"}},
      {"the named one is preferred", admin_, for_agent("keyed"), {"CLAUDE_CODE_OAUTH_TOKEN"}},
  };
  for (const auto& c : cases) {
    const RunSecrets secrets = run_as(c.who, c.task);
    EXPECT_EQ(secrets.for_worker, values(c.sent)) << c.why;
    EXPECT_EQ(secrets.for_run, values({})) << c.why;
  }
  EXPECT_THAT(post(member_, kTasks, cloning_with(for_agent("keyed"), "CLAUDE_CODE_OAUTH_TOKEN")).message,
              HasSubstr("for a model provider alone"));
}

using Agents = Secrets;

TEST_F(Agents, AreCheckedWhenSavedAndSafeToSaveAgain) {
  const std::pair<Json, const char*> cases[] = {
      {{{"adapter", "claude_sandbx"}}, "claude_sandbox"},
      {{{"adapter", "sandbox"}}, "adapter_config.command"},
      {{{"adapter_config", {{"modle", "x"}}}}, "did you mean \"model\""},
      {{{"prompt", "x"}}, "prompt"},
      {{{"accepts_workspaces", "perhaps"}}, "accepts_workspaces"},
      {{{"secrets", "ABSENT"}}, "trimus secret set ABSENT"},
  };
  for (auto [body, complaint] : cases) {
    body["name"] = "fixer";
    EXPECT_THAT(post(admin_, kAgents, body).message, HasSubstr(complaint));
  }
  const Json made = admin_.post(kAgents, {{"name", " Fixer"}, {"tags", "GPU"}});
  EXPECT_EQ(made.at("adapter"), "remote");
  EXPECT_EQ(admin_.post(kAgents, {{"name", "fixer"}, {"tags", Json::array({"gpu"})}}), made);
  EXPECT_EQ(post(admin_, kAgents, {{"name", "fixer"}}).status, 409);
  EXPECT_EQ(coordinator_.list(kAgents), Json::array({made}));
  EXPECT_THAT(post(member_, kTasks, for_agent("fixr")).message, HasSubstr("did you mean \"fixer\""));

  http::Client other = coordinator_.connect_as("admin", "other");
  EXPECT_EQ(post(other, "/v1/companies/other/tasks", for_agent("fixer")).status, 404);
}

TEST_F(Agents, ATaskCannotOverrideOneOrReadItsVariables) {
  set("SHARED", true);
  admin_.post(kAgents, task_with({{"name", "fixed"}, {"adapter_config", {{"env", {{"MODE", "hidden"}}}}}}));
  const Json overrides{
      {"adapter", "local"}, {"adapter_config", {{"env", {{"A", "b"}}}}}, {"secrets", "SHARED"}};
  for (const auto& [key, value] : overrides.items()) {
    EXPECT_THAT(post(admin_, kTasks, {{"agent", "fixed"}, {key, value}}).message,
                HasSubstr(key + ": a task that names an agent cannot set this"));
  }
  const Json task = member_.post(kTasks, for_agent("fixed"));
  EXPECT_EQ(task.at("agent"), "fixed");
  for (const Json& seen : {task, member_.get(kAgents), member_.get(kAgents + "/fixed")})
    EXPECT_THAT(to_text(seen), Not(HasSubstr("hidden")));
  EXPECT_THAT(to_text(admin_.get(kAgents + "/fixed")), HasSubstr("hidden"));
  EXPECT_THAT(worker_.confirm(worker_.claim().value(), RunId::generate()).spec, HasSubstr("hidden"));
}

TEST_F(Agents, AcceptWorkspacesUnlessTheyRunACommandWithSecretsOrSayOtherwise) {
  allow_git();
  set("KEY");
  admin_.post(kAgents, {{"name", "a"}});
  const std::pair<Json, bool> cases[] = {
      {task_with(), false},
      {{{"adapter_config", {{"image", "debian"}}}}, false},
      {naming("KEY"), false},
      {task_with({{"secrets", "KEY"}, {"adapter", "remote"}}), false},
      {{{"secrets", "KEY"}, {"adapter_config", {{"image", "debian"}}}}, false},
      {{{"secrets", "KEY"}, {"adapter", "claude_sandbox"}}, true},
      {{{"secrets", "KEY"}}, true},
      {task_with({{"secrets", "KEY"}, {"accepts_workspaces", true}}), true},
      {{{"adapter", "codex_sandbox"}, {"accepts_workspaces", false}}, false},
  };
  for (const auto& [definition, accepts] : cases) {
    const Json agent = admin_.post(kAgents + "/a", definition);
    EXPECT_EQ(agent.at("accepts_workspaces"), definition.value("accepts_workspaces", Json())) << definition;
    EXPECT_EQ(agent.at("effective").at("accepts_workspaces"), accepts) << definition;
    EXPECT_EQ(post(member_, kTasks, cloning_for("a")).status, accepts ? 200 : 403) << definition;
  }
}

TEST_F(Agents, OneThatAcceptsNoWorkspacesTakesFilesFromAdminsAlone) {
  allow_git();
  set("KEY");
  admin_.post(kAgents, task_with({{"name", "closed"}, {"secrets", "KEY"}}));
  for (http::Client* sender : {&member_, &admin_})
    sender->send("POST", "/v1/companies/default/uploads/" + sha256_hex("files") + "?size=5", "files");
  const std::pair<std::string, Json> cases[] = {{"workspace", {{"upload", sha256_hex("files")}}},
                                                {"workspace", {{"git", "https://git.example/a.git"}}},
                                                {"artifacts", "out/*"}};
  for (const auto& [key, value] : cases) {
    const Json task{{"agent", "closed"}, {key, value}};
    const Verdict refusal = post(member_, kTasks, task);
    EXPECT_EQ(refusal.status, 403) << task;
    EXPECT_THAT(refusal.message, testing::StartsWith(key + ": accepts_workspaces is false"));
    EXPECT_THAT(refusal.message, HasSubstr("trimus agent update closed --set accepts_workspaces=true"));
    EXPECT_EQ(run_as(admin_, task).for_run, values({"KEY"})) << task;
  }
  EXPECT_EQ(run_as(member_, for_agent("closed")).for_run, values({"KEY"}));
  EXPECT_EQ(run_as(member_, {{"agent", "closed"}, {"workspace", Json::object()}}).for_run, values({"KEY"}));
}

TEST_F(Agents, ARetryBringsNoMembersWorkspaceToOneThatHasStoppedAcceptingThem) {
  allow_git();
  set("KEY");
  admin_.post(kAgents, task_with({{"name", "a"}, {"accepts_workspaces", true}}));
  const std::string members = kTasks + "/" + id_of(member_.post(kTasks, cloning_for("a"))) + "/retry";
  const std::string admins = kTasks + "/" + id_of(admin_.post(kTasks, cloning_for("a"))) + "/retry";
  run_next();
  run_next();
  admin_.post(kAgents + "/a", naming("KEY"));
  EXPECT_THAT(post(member_, members).message, HasSubstr("accepts_workspaces"));
  EXPECT_THAT(post(member_, admins).message, HasSubstr("accepts_workspaces"));
  EXPECT_THAT(post(admin_, members).message, HasSubstr("accepts_workspaces"))
      << "the files are still a member's";
  EXPECT_EQ(post(admin_, admins).status, 200);
  admin_.post(kAgents + "/a", task_with({{"secrets", "KEY"}, {"accepts_workspaces", true}}));
  EXPECT_EQ(post(member_, members).status, 200);
}

TEST_F(Agents, DoNotLendAMemberASecretToCloneWith) {
  allow_git();
  set("KEY");
  admin_.post(kAgents, {{"name", "a"}, {"adapter", "claude_sandbox"}, {"secrets", "KEY"}});
  const Json task = cloning_with(for_agent("a"), "KEY");
  const Verdict refusal = post(member_, kTasks, task);
  EXPECT_EQ(refusal.status, 403);
  EXPECT_THAT(refusal.message, HasSubstr("trimus secret set KEY --any-task"));
  EXPECT_EQ(run_as(admin_, task).for_worker, values({"KEY"}));

  set("KEY", true);
  EXPECT_EQ(run_as(member_, task).for_worker, values({"KEY"}));
  member_.post(kTasks, task);
  set("KEY", false);
  EXPECT_EQ(run_next().for_worker, values({})) << "withdrawn while it was queued";
}

TEST_F(Agents, CanGiveAMemberAWritableRoot) {
  const Json config{{"image", "debian"}, {"writable", true}};
  EXPECT_EQ(post(member_, kTasks, {{"adapter_config", config}}).status, 403);
  admin_.post(kAgents, {{"name", "builder"}, {"adapter_config", config}});
  EXPECT_EQ(member_.post(kTasks, for_agent("builder"))["spec"]["adapter_config"]["writable"], true);
}

TEST_F(Agents, ARetryTakesTheAgentAsItIsNowButARepeatedKeyDoesNot) {
  admin_.post(kAgents, task_with({{"name", "worker"}, {"tags", "gpu"}}));
  const Json request{{"agent", "worker"}, {"tags", "eu"}, {"idempotency_key", "once"}};
  const Json first = member_.post(kTasks, request);
  EXPECT_EQ(first.at("tags"), Json::array({"eu", "gpu"}));
  run_next();
  admin_.post(kAgents + "/worker",
              {{"tags", "cpu"}, {"adapter_config", {{"command", Json::array({"false"})}}}});

  EXPECT_EQ(id_of(member_.post(kTasks, request)), id_of(first));
  const Json again = member_.post(kTasks + "/" + id_of(first) + "/retry", Json::object());
  EXPECT_EQ(again.at("tags"), Json::array({"cpu", "eu"}));
  EXPECT_EQ(again.at("summary"), "false");
}

TEST_F(Agents, ALimitedTokenRunsNoOthersTasks) {
  for (const char* name : {"allowed", "other"}) admin_.post(kAgents, task_with({{"name", name}}));
  EXPECT_EQ(post(admin_, "/v1/tokens", {{"role", "admin"}, {"agents", "allowed"}}).status, 400);
  EXPECT_EQ(post(admin_, "/v1/tokens", {{"role", "member"}, {"agents", Json::array()}}).status, 400);
  EXPECT_EQ(post(admin_, "/v1/tokens", {{"role", "member"}, {"agents", "absent"}}).status, 404);
  const Json token = admin_.post("/v1/tokens", {{"role", "member"}, {"agents", "allowed"}});
  http::Client limited(coordinator_.options(token.at("secret").get<std::string>()));
  EXPECT_EQ(limited.get("/v1/whoami")["token"]["agents"], Json::array({"allowed"}));

  for (const Json& task : {task_with(), for_agent("other"), for_agent("allowed")}) {
    const int expected = task.value("agent", "") == "allowed" ? 200 : 403;
    const std::string path = kTasks + "/" + id_of(admin_.post(kTasks, task));
    run_next();
    EXPECT_EQ(post(limited, kTasks, task).status, expected) << task;
    // It sees the allowed agent's task, but not the prompt that a retry would use.
    EXPECT_EQ(post(limited, path + "/retry").status, expected == 200 ? 403 : 404) << task;
  }
  const std::string own = id_of(limited.get(kTasks).at("items").at(0));
  run_next();
  EXPECT_EQ(post(limited, kTasks + "/" + own + "/retry").status, 200);
}

}  // namespace
}  // namespace trimus::coordinator
