// The audit record, and that repeating an admin's request changes nothing.
#include "certs/certificate.h"
#include "coordinator/api/routes.h"
#include "shared/text/strings.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kAudit = "/v1/audit";
const std::string kDefault = "/v1/companies/default";

enum class Repeat { changes_nothing, is_not_found, makes_another };

struct Step {
  std::string route;
  std::string target;  // The request's.
  Json body;
  std::string action;
  Repeat repeat = Repeat::changes_nothing;
};

class Audit : public testing::Test {
 protected:
  http::Client& api() { return coordinator_.as_operator(); }
  Json records(const http::Query& query = {}, int page = 100) {
    return coordinator_.list(kAudit, query, page);
  }
  std::string dump() { return coordinator_.dump(); }

  // In an order in which each makes a change.
  std::vector<Step> steps() {
    std::vector<Step> all = local_steps();
    for (Step& step : peer_steps()) all.push_back(std::move(step));
    return all;
  }

  std::vector<Step> peer_steps() {
    const std::string company = " /v1/companies/:company";
    const std::string invitations = kDefault + "/peer-invitations";
    const std::string lab = kDefault + "/peers/lab";
    const std::string secret = api().post(invitations, {{"name", "lab"}}).at("secret");
    Json join = protocol::Join{secret, "lab", certs::make_request(certs::generate_key())}.to_json();
    join["skills"] = Json::array();
    using enum Repeat;
    return {
        {"POST" + company + "/peer-invitations", invitations, Json::object(), "peer.invite", makes_another},
        {"POST /v1/peer/join", "/v1/peer/join", join, "peer.join"},
        {"POST" + company + "/peers/:name/tags", lab + "/tags", {{"add", "gpu"}}, "peer.tag"},
        {"POST" + company + "/peers/:name/revoke", lab + "/revoke", {}, "peer.revoke"},
        {"DELETE" + company + "/peers/:name", lab, {}, "peer.remove", is_not_found},
    };
  }

  std::vector<Step> local_steps() {
    const std::string company = " /v1/companies/:company";
    const std::string token = id_of(coordinator_.make_token("viewer"));
    const std::string task = id_of(coordinator_.connect_as("member").post(kTasks, task_with()));
    const std::string upload = kDefault + "/uploads/" + std::string(64, 'a');
    coordinator_.connect_as("member").send("POST", upload + "?size=2", "x");
    const Json invitation = api().post("/v1/invitations", {{"tags", "typo"}});
    const protocol::Join join{invitation.at("secret").get<std::string>(), "host",
                              certs::make_request(certs::generate_key())};
    using enum Repeat;
    return {
        {"POST /v1/companies", "/v1/companies", {{"id", "new"}}, "company.create"},
        {"POST" + company, kDefault, {{"weight", 2}}, "company.update"},
        {"POST" + company, kDefault, {{"storage", "1g"}}, "company.quota"},
        {"POST /v1/prices", "/v1/prices", {{"model", "m"}, {"input", 1}, {"output", 2}}, "price.set"},
        {"DELETE /v1/prices", "/v1/prices?model=m", {}, "price.remove", is_not_found},
        {"POST /v1/tokens", "/v1/tokens", {{"role", "admin"}}, "token.create", makes_another},
        {"DELETE /v1/tokens/:id", "/v1/tokens/" + token, {}, "token.revoke"},
        {"POST" + company + "/tasks/:id/cancel", kTasks + "/" + task + "/cancel", {}, "task.cancel"},
        {"DELETE" + company + "/tasks/:id", kTasks + "/" + task, {}, "task.delete", is_not_found},
        {"DELETE" + company + "/uploads/:sha256", upload, {}, "upload.remove", is_not_found},
        {"POST" + company + "/secrets",
         kDefault + "/secrets",
         {{"name", "KEY"}, {"value", "hush"}},
         "secret.set"},
        {"DELETE" + company + "/secrets/:name", kDefault + "/secrets/KEY", {}, "secret.remove", is_not_found},
        {"POST" + company + "/agents", kDefault + "/agents", {{"name", "a"}}, "agent.create"},
        {"POST" + company + "/agents/:name", kDefault + "/agents/a", {{"tags", "gpu"}}, "agent.update"},
        {"POST" + company + "/agents/:name/publish", kDefault + "/agents/a/publish", {}, "agent.publish"},
        {"POST" + company + "/agents/:name/unpublish",
         kDefault + "/agents/a/unpublish",
         {},
         "agent.unpublish"},
        {"DELETE" + company + "/agents/:name", kDefault + "/agents/a", {}, "agent.remove", is_not_found},
        {"POST" + company + "/egress/rules",
         kEgress + "/rules",
         {{"rules", Json::array({"a.example"})}},
         "egress.allow"},
        {"DELETE" + company + "/egress/rules",
         kEgress + "/rules?rule=a.example",
         {},
         "egress.remove",
         is_not_found},
        {"POST /v1/invitations", "/v1/invitations", Json::object(), "invitation.create", makes_another},
        {"POST /v1/join", "/v1/join", join.to_json(), "worker.join"},
        {"DELETE /v1/invitations/:id", "/v1/invitations/" + id_of(invitation), {}, "invitation.withdraw"},
        {"DELETE" + company + "/protected-tags/:name",
         kDefault + "/protected-tags/typo",
         {},
         "tag.unprotect",
         is_not_found},
        {"POST /v1/workers/:worker/tags", "/v1/workers/host/tags", {{"add", "gpu"}}, "worker.tag"},
        {"POST /v1/workers/:worker/drain", "/v1/workers/host/drain", {}, "worker.drain"},
        {"POST /v1/workers/:worker/resume", "/v1/workers/host/resume", {}, "worker.resume"},
        {"POST /v1/workers/:worker/revoke", "/v1/workers/host/revoke", {}, "worker.revoke"},
        {"DELETE /v1/workers/:worker", "/v1/workers/host", {}, "worker.remove", is_not_found},
    };
  }

  Verdict take(const Step& step) {
    return verdict_of([&] {
      api().send(split(step.route, ' ').front(), step.target, step.body.is_null() ? "" : to_text(step.body));
    });
  }

  void run_sql(const std::string& sql) { coordinator_.store.execute(sql); }

  TestCoordinator coordinator_;
};

TEST_F(Audit, EveryRouteThatChangesSomethingHasAStepHere) {
  // A task records its own author, and these are all that a member can do.
  std::set<std::string> covered{
      "POST /v1/companies/:company/tasks", "POST /v1/companies/:company/tasks/:id/retry",
      "POST /v1/companies/:company/tasks/:id/reply", "POST /v1/companies/:company/uploads/:sha256"};
  // These need a second instance, so e2e/peering checks their records.
  covered.insert({"POST /v1/companies/:company/peers", "POST /v1/peer/leave"});
  // Like a worker's hello, it only reports.
  covered.insert("POST /v1/peer/skills");
  // These need a browser, so console/sign_in_test.cpp checks their records. A link is recorded once it is
  // used.
  covered.insert({"POST /v1/console/links", "POST /v1/console/sessions", "DELETE /v1/console/session"});
  for (const Step& step : steps()) covered.insert(step.route);
  for (const Route& route : routes()) {
    if (route.method == "GET" || route.method == "HEAD" || route.pattern.starts_with("/v1/worker/")) continue;
    if (route.pattern.starts_with("/a2a")) continue;  // A caller has only its own tasks to change.
    EXPECT_TRUE(covered.contains(route.method + " " + route.pattern))
        << route.method << " " << route.pattern << " must call audit(), and needs a row in steps()";
  }
}

TEST_F(Audit, EachChangeIsRecordedOnceAndARepeatChangesNothing) {
  for (const Step& step : steps()) {
    SCOPED_TRACE(step.route);
    const std::size_t before = records().size();
    ASSERT_EQ(take(step).message, "");
    const Json after = records();
    ASSERT_EQ(after.size(), before + 1);
    EXPECT_EQ(after[0]["action"], step.action);
    EXPECT_EQ(after[0]["actor"]["role"],
              step.action.ends_with(".join") ? split(step.action, '.').front() : "operator");
    EXPECT_EQ(after[0]["actor"]["address"], "127.0.0.1");
    EXPECT_EQ(records({{"action", step.action}})[0], after[0]);

    const std::string store = dump();
    EXPECT_EQ(take(step).status, step.repeat == Repeat::is_not_found ? 404 : 200);
    if (step.repeat == Repeat::makes_another) {
      EXPECT_EQ(records().size(), before + 2);
    } else {
      EXPECT_EQ(dump(), store);
    }
  }
}

TEST_F(Audit, AChangeThatCannotBeRecordedIsNotMade) {
  const bool is_sqlite = !coordinator_.settings.database_url;
  for (const Step& step : steps()) {
    SCOPED_TRACE(step.route);
    run_sql(is_sqlite
                ? "CREATE TRIGGER refuse BEFORE INSERT ON audit_records BEGIN SELECT RAISE(ABORT, 'no'); END"
                : "ALTER TABLE audit_records ADD CONSTRAINT refuse CHECK (false) NOT VALID");
    const std::string store = dump();
    EXPECT_EQ(take(step).status, 503);
    EXPECT_EQ(dump(), store);
    run_sql(is_sqlite ? "DROP TRIGGER refuse" : "ALTER TABLE audit_records DROP CONSTRAINT refuse");
    EXPECT_EQ(take(step).message, "");
  }
}

TEST_F(Audit, HoldsNoValueThatIsSecret) {
  api().post(kDefault + "/secrets", {{"name", "KEY"}, {"value", "hush-1"}});
  api().post(kDefault + "/secrets", {{"name", "KEY"}, {"value", "hush-1"}, {"any_task", true}});
  api().post(kDefault + "/agents", {{"name", "a"}, {"adapter", "claude_sandbox"}});
  api().post(kDefault + "/agents/a", {{"adapter", "claude_sandbox"},
                                      {"secrets", Json::array({"KEY"})},
                                      {"adapter_config", {{"env", {{"PASSWORD", "hush-2"}}}}}});
  const Json latest = records();
  EXPECT_THAT(latest[0]["detail"].get<std::string>(),
              AllOf(HasSubstr("adapter_config"), HasSubstr("holds KEY")));
  EXPECT_EQ(latest[2]["detail"], "same value, for any task");
  EXPECT_EQ(latest[3]["detail"], "new value, for admins and agents");

  coordinator_.make_token("member");
  const TestWorker worker(coordinator_, "host");
  EXPECT_THAT(to_text(records()),
              AllOf(Not(HasSubstr("hush")), Not(HasSubstr("trimus_token_")), Not(HasSubstr("trimus_join_"))));
}

TEST_F(Audit, CancellingOnesOwnTaskOrARefusedChangeLeavesNoRecord) {
  const Json before = records();
  api().post(kTasks + "/" + coordinator_.submit() + "/cancel", Json::object());
  EXPECT_EQ(
      verdict_of([&] { api().post(kDefault + "/agents", {{"name", "a"}, {"secrets", "ABSENT"}}); }).status,
      400);
  EXPECT_EQ(records(), before);
}

TEST_F(Audit, AnAdminSeesOnlyItsCompanyAndNoTraceOfAnother) {
  http::Client ours = coordinator_.connect_as("admin", "ours");
  http::Client theirs = coordinator_.connect_as("admin", "theirs");
  const auto cursor_of = [](http::Client& admin) {
    return admin.get(kAudit, {{"limit", "1"}})["next_cursor"];
  };
  EXPECT_EQ(cursor_of(ours), cursor_of(theirs)) << "a cursor must not count the records of others";

  theirs.post("/v1/companies/theirs/secrets", {{"name", "PRIVATE"}, {"value", "hush"}});
  api().post("/v1/tokens", {{"role", "operator"}});
  const TestWorker shared(coordinator_, "shared", sandbox_host(), {"ours", "theirs"});

  const Json seen = ours.get(kAudit)["items"];
  EXPECT_THAT(column(seen, "action"),
              ElementsAre("worker.join", "invitation.create", "token.create", "company.create"));
  EXPECT_THAT(to_text(seen), Not(HasSubstr("theirs")));
  EXPECT_EQ(records({{"company", "ours"}}), seen);
  EXPECT_EQ(records()[0]["companies"], Json::array({"ours", "theirs"}));
  EXPECT_EQ(verdict_of([&] { ours.get(kAudit, {{"company", "theirs"}}); }).status, 404);
}

TEST_F(Audit, FiltersAndPages) {
  const Json token = api().post("/v1/tokens", {{"role", "admin"}, {"name", "100% a_b"}});
  http::Client(coordinator_.options(token["secret"].get<std::string>()))
      .post(kEgress + "/rules", {{"rules", Json::array({"a.example", "b.example", "c.example"})}});
  const auto targets = [&](const http::Query& query) { return column(records(query, 2), "target"); };

  const Json rules = Json::array({"c.example", "b.example", "a.example"});
  EXPECT_EQ(targets({{"action", " Egress"}}), rules);
  EXPECT_EQ(targets({{"action", "egress.allow"}, {"company", "default"}}), rules);
  EXPECT_EQ(targets({{"actor", "100% a_b"}}), rules);
  EXPECT_EQ(targets({{"actor", to_upper(id_of(token).substr(0, 8))}}), rules);
  EXPECT_THAT(targets({{"target", "b.example"}}), ElementsAre("b.example"));
  EXPECT_THAT(targets({{"target", id_of(token).substr(0, 8)}}), ElementsAre(id_of(token)));
  for (const http::Query& query :
       {http::Query{{"actor", "100%"}}, http::Query{{"target", "%%%%"}},
        http::Query{{"action", "egress.allo"}}, http::Query{{"actor", "' OR ''='"}}}) {
    EXPECT_EQ(targets(query), Json::array());
  }

  const std::string time = records()[0]["at"].get<std::string>();
  EXPECT_EQ(targets({{"since", time}})[0], "c.example");
  EXPECT_EQ(targets({{"since", time}}).size() + targets({{"until", time}}).size(), records().size());
  EXPECT_THAT(verdict_of([&] { records({{"action", "tokens"}}); }).message,
              HasSubstr("did you mean \"token\""));
}

}  // namespace
}  // namespace trimus::coordinator
