#include "certs/certificate.h"
#include "coordinator/api/routes.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using testing::HasSubstr;
using testing::Not;

enum class Needs { viewer, member, admin, instance_operator, certificate, peer_certificate, invitation };

// A request that succeeds for whoever has what the route needs. It is written out here, and not derived from
// the product's table, so that loosening a route there fails.
struct Walk {
  std::string route;
  Needs needs;
  Json body;
  http::Query query;
  // For a token of another company. 200 marks a route that names nothing of this one.
  int foreign_status = 404;
  // For the right caller, where the handler has a complaint of its own.
  int admitted_status = 200;
};

class EveryRoute : public testing::Test {
 protected:
  std::vector<Walk> walks() {
    const std::string company = " /v1/companies/:company";
    const protocol::Offer offer{CompanyId::initial(), TaskId::parse(running_task_), 1};
    const protocol::Join join{invitation_, "new", certs::make_request(certs::generate_key())};
    return {
        {"GET /v1/whoami", Needs::viewer, {}, {}, 200},
        {"GET /v1/companies", Needs::viewer, {}, {}, 200},
        {"POST /v1/companies", Needs::instance_operator, {{"id", "third"}}, {}, 403},
        {"POST" + company, Needs::instance_operator, {{"weight", 2}}},
        {"POST /v1/tokens", Needs::admin, {{"role", "viewer"}, {"company", "default"}}},
        {"GET /v1/tokens", Needs::admin, {}, {{"company", "default"}}},
        {"DELETE /v1/tokens/:id", Needs::admin},
        {"GET /v1/audit", Needs::admin, {}, {{"company", "default"}}},
        {"POST" + company + "/tasks", Needs::member, task_with()},
        {"GET" + company + "/tasks", Needs::viewer},
        {"GET" + company + "/tasks/:id", Needs::viewer},
        {"GET" + company + "/tasks/:id/explain", Needs::viewer},
        {"POST" + company + "/tasks/:id/cancel", Needs::member},
        {"POST" + company + "/tasks/:id/retry", Needs::member},
        {"GET" + company + "/tasks/:id/log", Needs::viewer},
        {"POST" + company + "/uploads/:sha256", Needs::member, {}, {{"size", "0"}}},
        {"GET" + company + "/uploads/:sha256", Needs::member},
        {"GET" + company + "/projects/:project", Needs::member},
        {"GET" + company + "/tasks/:id/patch", Needs::viewer},
        // The workspace is not the viewer's own.
        {"GET" + company + "/tasks/:id/changes", Needs::viewer, {}, {}, 404, 403},
        {"GET" + company + "/tasks/:id/artifacts", Needs::viewer},
        {"POST" + company + "/tasks/:id/reply", Needs::member, {{"prompt", "Go on"}}},
        {"DELETE" + company + "/uploads/:sha256", Needs::member},
        {"DELETE" + company + "/tasks/:id", Needs::member},
        {"POST" + company + "/secrets", Needs::admin, {{"name", "NAMED"}, {"value", "value"}}},
        {"GET" + company + "/secrets", Needs::member},
        {"DELETE" + company + "/secrets/:name", Needs::admin},
        {"POST" + company + "/agents", Needs::admin, {{"name", "named"}}},
        {"GET" + company + "/agents", Needs::viewer},
        {"GET" + company + "/agents/:name", Needs::viewer},
        {"POST" + company + "/agents/:name", Needs::admin, {{"tags", "gpu"}}},
        {"POST" + company + "/agents/:name/publish", Needs::admin},
        {"POST" + company + "/agents/:name/unpublish", Needs::admin},
        {"DELETE" + company + "/agents/:name", Needs::admin},
        {"GET /v1/usage", Needs::viewer, {}, {{"company", "default"}}},
        {"GET /v1/prices", Needs::viewer, {}, {}, 200},
        {"POST /v1/prices", Needs::instance_operator, {{"model", "m"}, {"input", 1}, {"output", 2}}, {}, 403},
        {"DELETE /v1/prices", Needs::instance_operator, {}, {{"model", "m"}}, 403},
        {"GET" + company + "/egress/rules", Needs::viewer},
        {"POST" + company + "/egress/rules", Needs::admin, {{"rules", Json::array({"a.example"})}}},
        {"DELETE" + company + "/egress/rules", Needs::admin, {}, {{"rule", "a.example"}}},
        {"GET" + company + "/egress/events", Needs::viewer},
        {"GET" + company + "/egress/denials", Needs::viewer},
        {"GET" + company + "/egress/check", Needs::viewer, {}, {{"host", "a.example"}}},
        {"POST /v1/invitations", Needs::admin, {{"companies", Json::array({"default"})}}},
        {"GET /v1/invitations", Needs::admin, {}, {{"company", "default"}}},
        {"DELETE /v1/invitations/:id", Needs::admin},
        {"GET" + company + "/protected-tags", Needs::viewer},
        {"DELETE" + company + "/protected-tags/:name", Needs::admin},
        {"GET /v1/authorities", Needs::viewer, {}, {}, 200},
        {"POST /v1/workers/:worker/tags", Needs::admin, {{"add", "canary"}}},
        {"POST /v1/workers/:worker/drain", Needs::admin},
        {"POST /v1/workers/:worker/resume", Needs::admin},
        {"POST /v1/workers/:worker/revoke", Needs::admin},
        {"DELETE /v1/workers/:worker", Needs::admin},
        {"POST /v1/worker/renew", Needs::certificate,
         protocol::Renew{certs::make_request(worker_.identity.key_pem)}.to_json()},
        {"GET /v1/workers", Needs::viewer, {}, {{"company", "default"}}},
        {"GET /v1/workers/:worker", Needs::viewer},
        {"POST /v1/join", Needs::invitation, join.to_json()},
        {"POST /v1/worker/hello", Needs::certificate,
         protocol::Hello{.session = worker_.session, .profile = sandbox_host()}.to_json()},
        {"POST /v1/worker/sync", Needs::certificate,
         test::confirming(worker_.session, run_, offer).to_json()},
        {"POST /v1/worker/report", Needs::certificate, protocol::Report{offer.company, run_}.to_json()},
        {"GET /v1/worker/workspace",
         Needs::certificate,
         {},
         {{"company", "default"}, {"run", run_.str()}, {"sha256", sha256_hex("{}")}}},
        {"GET /v1/worker/task", Needs::certificate, {}, {{"company", "default"}, {"run", run_.str()}}},
        {"POST /v1/worker/file", Needs::certificate, Json::object(), file_part("patch")},
    };
  }

  static std::vector<Walk> browsing_walks() {
    const std::string company = " /v1/companies/:company";
    return {
        {"GET" + company + "/activity", Needs::viewer},
        {"GET" + company + "/storage", Needs::member},
        {"GET" + company + "/uploads", Needs::member},
        {"GET" + company + "/egress/timeline", Needs::viewer},
        {"GET /v1/egress/presets", Needs::viewer, {}, {}, 200},
        // The run's artifacts are no archive.
        {"GET" + company + "/tasks/:id/artifacts/files", Needs::viewer, {}, {}, 404, 422},
        {"GET" + company + "/tasks/:id/artifacts/files/:index", Needs::viewer, {}, {}, 404, 422},
        {"GET /metrics", Needs::viewer, {}, {}, 200},
        {"GET /v1/limits", Needs::viewer, {}, {}, 200},
    };
  }

  std::vector<Walk> peer_walks() {
    const std::string company = " /v1/companies/:company";
    return {
        {"POST" + company + "/peer-invitations", Needs::admin},
        // A repeat, since only an operator can add an agent on loopback.
        {"POST" + company + "/peers", Needs::admin, add_foreign_agent()},
        {"GET" + company + "/peers", Needs::viewer},
        {"GET" + company + "/peers/:name", Needs::viewer},
        {"POST" + company + "/peers/:name/tags", Needs::admin, {{"add", "far"}}},
        {"POST /v1/peer/join", Needs::invitation, peer_join("new", certs::generate_key())},
        {"POST /v1/peer/skills", Needs::peer_certificate, {{"skills", Json::array({"review"})}}},
        {"POST /v1/peer/leave", Needs::peer_certificate},
        {"POST" + company + "/peers/:name/revoke", Needs::admin},
        {"DELETE" + company + "/peers/:name", Needs::admin},
    };
  }

  Json peer_join(const std::string& name, const std::string& key) {
    const Json made =
        coordinator_.as_operator().post("/v1/companies/default/peer-invitations", Json::object());
    Json join =
        protocol::Join{made.at("secret").get<std::string>(), name, certs::make_request(key)}.to_json();
    join["skills"] = Json::array();
    return join;
  }

  http::TlsIdentity enrol_peer() {
    const std::string key = certs::generate_key();
    const Json reply = http::Client(coordinator_.options()).post("/v1/peer/join", peer_join("named", key));
    return {protocol::JoinReply::read(Field(reply)).certificate_pem, key};
  }

  Json add_foreign_agent() {
    const http::ClientOptions theirs = foreign_coordinator_.options();
    coordinator_.as_operator().post(
        "/v1/companies/default/secrets",
        {{"name", "THEIRS"}, {"value", foreign_coordinator_.make_token("caller").at("secret")}});
    Json request{
        {"name", "agent"}, {"url", theirs.url.str()}, {"ca", theirs.trusted_pem}, {"secret", "THEIRS"}};
    coordinator_.as_operator().post("/v1/companies/default/peers", request);
    return request;
  }

  Verdict call(const Walk& walk, const http::ClientOptions& who, const std::string& company = "default") {
    const std::vector<std::string> words = split(walk.route, ' ');
    std::vector<std::string> segments = split(words[1], '/');
    std::ranges::replace(segments, std::string(":company"), company);
    if (walk.route.ends_with(":worker/revoke") || walk.route.starts_with("DELETE /v1/workers"))
      segments.at(3) = "outcast";
    if (words[1] == "/metrics") return verdict_of([&] { http::Client(who).download(words[1], [](auto) {}); });
    if (segments[2] == "invitations") std::ranges::replace(segments, std::string(":id"), spare_invitation_);
    std::ranges::replace(segments, std::string(":worker"), std::string("ours"));
    std::ranges::replace(segments, std::string(":id"), segments[2] == "tokens" ? spare_token_ : task_);
    std::ranges::replace(segments, std::string(":sha256"), sha256_hex(words[0] == "GET" ? "{}" : ""));
    std::ranges::replace(segments, std::string(":project"), std::string("ab"));
    if (segments.back() == "patch" || segments.back() == "changes" ||
        std::ranges::count(segments, "artifacts") > 0)
      segments.at(5) = running_task_;
    std::ranges::replace(segments, std::string(":index"), std::string("0"));
    std::ranges::replace(segments, std::string(":name"), std::string("named"));
    if (segments.back() == "reply") segments.at(5) = conversation_;
    const std::string target = http::with_query(join(segments, "/"), walk.query);
    return verdict_of(
        [&] { http::Client(who).send(words[0], target, walk.body.is_null() ? "" : to_text(walk.body)); });
  }

  // Every file here holds `{}`, which the client can read as a reply.
  http::Query file_part(const std::string& kind) const {
    return {{"company", "default"},
            {"run", run_.str()},
            {"kind", kind},
            {"sha256", sha256_hex("{}")},
            {"size", "2"}};
  }

  std::string submit_with_upload() {
    coordinator_.as_operator().post("/v1/companies/default/uploads/" + sha256_hex("{}") + "?size=2",
                                    Json::object());
    return coordinator_.submit({{"workspace", {{"upload", sha256_hex("{}")}}}});
  }

  std::string hold_conversation() {
    const TestWorker holder(coordinator_, "holder", {.adapters = {{Adapter::claude_sandbox, {}}}});
    const Json task = http::Client(coordinator_.options(secrets_[1]))
                          .post(kTasks, {{"adapter", "claude_sandbox"}, {"prompt", "Hello"}});
    holder.report(holder.start_next(), {}, Outcome{.exit_code = 0, .result = RunResult{.resumable = true}});
    return id_of(task);
  }

  std::string secret_of(const std::string& role, const std::string& company = "default") {
    return coordinator_.make_token(role, company).at("secret").get<std::string>();
  }

  void expect_refusals(Walk walk) {
    if (walk.needs == Needs::invitation) walk.body["secret"] = "trimus_join_guessed";
    const auto status = [&](const std::string& token, const std::optional<http::TlsIdentity>& identity = {}) {
      return call(walk, coordinator_.options(token, identity)).status;
    };
    EXPECT_EQ(status(""), 401) << "no credential";
    EXPECT_EQ(status("trimus_token_guessed"), 401) << "an unknown token";
    EXPECT_EQ(status(revoked_), 401) << "a revoked token";
    EXPECT_EQ(status("", foreign_worker_.identity), 401) << "another instance's certificate";
    if (walk.needs != Needs::certificate) {
      EXPECT_EQ(status("", worker_.identity), 401) << "a worker's certificate";
    }
    if (walk.needs != Needs::certificate && walk.needs != Needs::peer_certificate) {
      EXPECT_EQ(status("", peer_), 401) << "a peer's certificate";
    }
    const bool takes_token = walk.needs <= Needs::instance_operator;
    for (std::size_t role = 0; role < secrets_.size() && static_cast<Needs>(role) < walk.needs; ++role) {
      EXPECT_EQ(status(secrets_[role]), takes_token ? 403 : 401) << to_string(static_cast<Role>(role));
    }
    EXPECT_EQ(status(foreign_admin_), takes_token ? walk.foreign_status : 401) << "another company's admin";
    if (walk.route.find("tasks/:id") != std::string::npos) {
      EXPECT_EQ(call(walk, coordinator_.options(foreign_admin_), "other").status, 404)
          << "our id under their company";
    }
  }

  http::ClientOptions least_that_suffices(Needs needs) {
    if (needs == Needs::invitation) return coordinator_.options();
    if (needs == Needs::peer_certificate) return coordinator_.options({}, peer_);
    if (needs == Needs::certificate) return coordinator_.options({}, worker_.identity);
    return coordinator_.options(secrets_.at(static_cast<std::size_t>(needs)));
  }

  void SetUp() override {
    for (const char* kind : {"patch", "artifacts"})
      worker_.post(http::with_query("/v1/worker/file", file_part(kind)).c_str(), Json::object());
    http::Client(coordinator_.options(secrets_[1]))
        .post("/v1/companies/default/uploads/" + sha256_hex("{}") + "?size=2&project=ab", Json::object());
    const Json token = coordinator_.make_token("admin");
    revoked_ = token.at("secret").get<std::string>();
    coordinator_.as_operator().remove("/v1/tokens/" + id_of(token));
  }

  TestCoordinator coordinator_;
  TestCoordinator foreign_coordinator_;
  TestWorker worker_{coordinator_, "ours"};
  TestWorker foreign_worker_{foreign_coordinator_, "theirs"};
  std::vector<std::string> secrets_{secret_of("viewer"), secret_of("member"), secret_of("admin"),
                                    coordinator_.profile().at("token").get<std::string>()};
  std::string foreign_admin_ = secret_of("admin", "other");
  std::string revoked_;
  std::string spare_token_ = id_of(coordinator_.make_token("viewer"));
  std::string invitation_ =
      coordinator_.as_operator().post("/v1/invitations", Json::object()).at("secret").get<std::string>();
  std::string spare_invitation_ =
      id_of(coordinator_.as_operator().post("/v1/invitations", {{"tags", "named"}}));
  http::TlsIdentity peer_ = enrol_peer();
  TestWorker outcast_{coordinator_, "outcast"};
  std::string conversation_ = hold_conversation();
  std::string running_task_ = submit_with_upload();
  RunId run_ = worker_.start_next();
  std::string task_ = id_of(http::Client(coordinator_.options(secrets_[1])).post(kTasks, task_with()));
};

TEST_F(EveryRoute, RefusesEveryWrongCallerAndAdmitsTheRightOne) {
  std::set<std::string> served;
  for (const Route& route : routes()) {
    if (!route.pattern.starts_with("/a2a")) served.insert(route.method + " " + route.pattern);
  }
  for (const std::string card : {"/.well-known/agent-card.json", "/.well-known/agent.json"}) {
    EXPECT_TRUE(http::Client(coordinator_.options()).get(card).contains("skills"));
    served.erase("GET " + card);
  }
  for (const std::string probe : {"/healthz", "/readyz"}) {
    EXPECT_EQ(verdict_of([&] { http::Client(coordinator_.options()).download(probe, [](auto) {}); }).status,
              200);
    served.erase("GET " + probe);
    served.erase("HEAD " + probe);
  }
  // These need a browser, so the tests in console/ try their callers.
  std::set<std::string> walked{"GET /",
                               "GET /sign-in",
                               "GET /companies/*page",
                               "GET /assets/*path",
                               "POST /v1/console/links",
                               "POST /v1/console/sessions",
                               "GET /v1/console/session",
                               "DELETE /v1/console/session"};
  std::vector<Walk> all = walks();
  for (Walk& walk : browsing_walks()) all.push_back(std::move(walk));
  for (Walk& walk : peer_walks()) all.push_back(std::move(walk));
  for (const Walk& walk : all) {
    SCOPED_TRACE(walk.route);
    walked.insert(walk.route);
    const std::string before = coordinator_.dump();
    expect_refusals(walk);
    EXPECT_TRUE(coordinator_.dump() == before) << "a refused call changed the store";
    const Verdict admitted = call(walk, least_that_suffices(walk.needs));
    EXPECT_EQ(admitted.status, walk.admitted_status) << admitted.message;
  }
  EXPECT_EQ(walked, served) << "every route needs a row in walks()";
}

// What a caller may see once it is admitted is tested with the operations.
TEST_F(EveryRoute, UnderA2aAdmitsOnlyThoseWhoMayCall) {
  const std::string caller = secret_of("caller");
  // With nothing to run, a caller may not upload.
  coordinator_.as_operator().post("/v1/companies/default/agents", task_with({{"name", "skill"}}));
  coordinator_.as_operator().post("/v1/companies/default/agents/skill/publish", Json::object());
  const std::string before = coordinator_.dump();
  for (const Route& route : routes()) {
    if (!route.pattern.starts_with("/a2a")) continue;
    SCOPED_TRACE(route.method + " " + route.pattern);
    // A pattern is a path too, whose parameters name nothing.
    const auto status = [&](const std::string& token, const std::optional<http::TlsIdentity>& identity = {}) {
      http::Client client(coordinator_.options(token, identity));
      return verdict_of([&] { client.send(route.method, route.pattern, ""); }).status;
    };
    EXPECT_EQ(status(""), 401) << "no credential";
    EXPECT_EQ(status("trimus_token_guessed"), 401) << "an unknown token";
    EXPECT_EQ(status(revoked_), 401) << "a revoked token";
    EXPECT_EQ(status("", foreign_worker_.identity), 401) << "another instance's certificate";
    EXPECT_EQ(status("", worker_.identity), 401) << "a worker's certificate";
    EXPECT_EQ(status(secrets_[0]), 403) << "a viewer";
    EXPECT_THAT(status(caller), testing::AnyOf(200, 400, 404)) << "a caller";
  }
  EXPECT_TRUE(coordinator_.dump() == before) << "a call changed the store";
}

TEST(Companies, AnotherOneLooksLikeOneThatDoesNotExist) {
  TestCoordinator coordinator;
  http::Client outsider = coordinator.connect_as("admin", "other");
  const auto ask = [&] { return verdict_of([&] { outsider.get("/v1/companies/research/tasks"); }); };
  const Verdict before = ask();
  coordinator.as_operator().post("/v1/companies", {{"id", "research"}});
  EXPECT_EQ(before.status, 404);
  EXPECT_EQ(ask().message, before.message);
  EXPECT_EQ(verdict_of([&] { coordinator.as_operator().get("/v1/companies/nowhere/tasks"); }).status, 404);
}

TEST(Companies, ListsShowNothingOfAnother) {
  TestCoordinator coordinator;
  http::Client outsider = coordinator.connect_as("admin", "other");
  const TestWorker ours(coordinator, "ours");
  const TestWorker both(coordinator, "both", sandbox_host(), {"default", "other"});
  coordinator.submit();
  coordinator.as_operator().post(kEgress + "/rules", {{"rules", Json::array({"a.example"})}});
  both.report(both.start_next(), {}, {}, {{{"b.example", 0, "not_allowed"}, 1, wall_now(), wall_now()}});

  EXPECT_EQ(column(outsider.get("/v1/companies")["items"], "id"), Json::array({"other"}));
  EXPECT_EQ(column(outsider.get("/v1/tokens")["items"], "company"), Json::array({"other"}));
  const Json workers = outsider.get("/v1/workers")["items"];
  ASSERT_EQ(column(workers, "name"), Json::array({"both"}));
  EXPECT_EQ(workers[0]["companies"], Json::array({"other"}));
  EXPECT_EQ(workers[0]["running"], 0);
  EXPECT_EQ(column(coordinator.list("/v1/workers"), "running"), Json::array({1, 0}));
  for (const std::string list : {"tasks", "egress/rules", "egress/events", "egress/denials"}) {
    EXPECT_EQ(outsider.get("/v1/companies/other/" + list)["items"], Json::array()) << list;
    EXPECT_EQ(coordinator.list("/v1/companies/default/" + list).size(), 1U) << list;
  }
}

TEST(Companies, AWorkerGetsAndTouchesOnlyWhatIsItsOwn) {
  TestCoordinator coordinator;
  coordinator.as_operator().post("/v1/companies", {{"id", "other"}});
  const TestWorker outsider(coordinator, "outsider", sandbox_host(), {"other"});
  const TestWorker owner(coordinator, "owner");
  const TestWorker neighbour(coordinator, "neighbour");
  const std::string task = coordinator.submit();
  const protocol::Offer forged{CompanyId::initial(), TaskId::parse(task), 1};

  EXPECT_FALSE(outsider.claim());
  EXPECT_EQ(verdict_of([&] { outsider.confirm(forged, RunId::generate()); }).code, test::kRunIsSpent);
  const RunId run = owner.start_next();
  for (const TestWorker* intruder : {&outsider, &neighbour}) {
    EXPECT_EQ(verdict_of([&] { intruder->confirm(forged, run); }).code, test::kRunIsSpent);
    EXPECT_EQ(verdict_of([&] { intruder->report(run, {}, exited(0)); }).code, "unknown_run");
  }
  EXPECT_EQ(coordinator.show(task)["state"], "running");
}

TEST(Roles, AMemberCancelsAndSeesTheVariablesOfItsOwnTasksOnly) {
  TestCoordinator coordinator;
  http::Client author = coordinator.connect_as("member");
  http::Client colleague = coordinator.connect_as("member");
  http::Client admin = coordinator.connect_as("admin");
  const Json spec = task_with(parse_json(R"({"adapter_config": {"env": {"KEY": "hush"}}})"));
  const std::string path = kTasks + "/" + id_of(author.post(kTasks, spec));

  EXPECT_THAT(to_text(author.get(path)), HasSubstr("hush"));
  EXPECT_THAT(to_text(admin.get(path)), HasSubstr("hush"));
  EXPECT_THAT(to_text(colleague.get(path)), HasSubstr(R"("KEY":null)"));
  EXPECT_EQ(verdict_of([&] { colleague.post(path + "/cancel", Json::object()); }).status, 403);
  EXPECT_EQ(admin.post(path + "/cancel", Json::object())["state"], "cancelled");
  EXPECT_EQ(verdict_of([&] { colleague.post(path + "/retry", Json::object()); }).status, 403);
}

TEST(Roles, AnAdminCannotReachPastItself) {
  TestCoordinator coordinator;
  coordinator.as_operator().post("/v1/companies", {{"id", "other"}});
  const Json token =
      coordinator.as_operator().post("/v1/tokens", {{"role", "admin"}, {"expires_in_seconds", "1h"}});
  http::Client admin(coordinator.options(token["secret"].get<std::string>()));
  const std::string operators = id_of(coordinator.as_operator().get("/v1/whoami")["token"]);

  EXPECT_EQ(verdict_of([&] { admin.post("/v1/tokens", {{"role", "operator"}}); }).status, 403);
  EXPECT_EQ(verdict_of([&] { admin.post("/v1/invitations", {{"companies", "default,other"}}); }).status, 403);
  EXPECT_EQ(verdict_of([&] { admin.remove("/v1/tokens/" + operators); }).status, 404);
  EXPECT_EQ(admin.post("/v1/tokens", {{"role", "admin"}})["expires_at"], token["expires_at"]);
}

TEST(Tokens, StopWorkingOnAnOpenConnectionWhenRevokedOrExpired) {
  TestCoordinator coordinator;
  const Json token = coordinator.make_token("viewer");
  http::Client holder(coordinator.options(token["secret"].get<std::string>()));
  EXPECT_EQ(holder.get("/v1/whoami")["token"]["id"], token["id"]);
  EXPECT_THAT(coordinator.dump(), Not(HasSubstr(token["secret"].get<std::string>())));
  coordinator.as_operator().remove("/v1/tokens/" + id_of(token).substr(0, 12));
  EXPECT_THAT(verdict_of([&] { holder.get("/v1/whoami"); }).message, HasSubstr("revoked"));

  const Json brief =
      coordinator.as_operator().post("/v1/tokens", {{"role", "viewer"}, {"expires_in_seconds", 1}});
  http::Client late(coordinator.options(brief["secret"].get<std::string>()));
  EXPECT_TRUE(test::eventually([&] { return verdict_of([&] { late.get("/v1/whoami"); }).status == 401; }));
}

Json join_with(TestCoordinator& coordinator, const Json& invitation, const std::string& key) {
  const protocol::Join join{invitation["secret"].get<std::string>(), "host", certs::make_request(key)};
  return http::Client(coordinator.options()).post(protocol::Join::kPath, join.to_json());
}

TEST(Invitations, AdmitOneKeyHoweverOftenItAsks) {
  TestCoordinator coordinator;
  const Json invitation = coordinator.as_operator().post("/v1/invitations", {{"name", "gpu-1"}});
  EXPECT_EQ(invitation["fingerprint"], "sha256:" + certs::fingerprint(read_file(coordinator.file("ca.pem"))));
  EXPECT_EQ(invitation["url"], coordinator.profile()["url"]);
  const std::string key = certs::generate_key();
  const Json first = join_with(coordinator, invitation, key);
  EXPECT_EQ(first["name"], "gpu-1");
  EXPECT_EQ(join_with(coordinator, invitation, key), first);
  EXPECT_THAT(verdict_of([&] { join_with(coordinator, invitation, certs::generate_key()); }).message,
              HasSubstr("has been used"));
  EXPECT_EQ(column(coordinator.list("/v1/workers"), "state"), Json::array({"offline"}));
}

TEST(Invitations, Expire) {
  TestCoordinator coordinator;
  const Json invitation = coordinator.as_operator().post("/v1/invitations", {{"expires_in_seconds", 1}});
  ASSERT_TRUE(test::eventually([&] { return wall_now() >= Field(invitation).at("expires_at").timestamp(); }));
  EXPECT_THAT(verdict_of([&] { join_with(coordinator, invitation, certs::generate_key()); }).message,
              HasSubstr("has expired"));
}

TEST(Invitations, EndWithTheTokenThatMadeThem) {
  TestCoordinator coordinator;
  http::Client admin = coordinator.connect_as("admin");
  const Json invitation = admin.post("/v1/invitations", Json::object());
  coordinator.as_operator().remove("/v1/tokens/" + id_of(admin.get("/v1/whoami")["token"]));
  EXPECT_EQ(verdict_of([&] { join_with(coordinator, invitation, certs::generate_key()); }).status, 401);
}

TEST(Invitations, HostsOfOneNameCanAllJoin) {
  TestCoordinator coordinator;
  const TestWorker first(coordinator, "clone");
  const TestWorker second(coordinator, "clone");
  const Json names = column(coordinator.list("/v1/workers", {}, 1), "name");
  ASSERT_EQ(names.size(), 2U);
  EXPECT_EQ(names[0], "clone");
  EXPECT_THAT(names[1].get<std::string>(), testing::StartsWith("clone-"));
}

}  // namespace
}  // namespace trimus::coordinator
