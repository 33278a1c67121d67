// Bad input and limits, and the allowlist, through the API.
#include "tests/coordinator/harness.h"

namespace trimus::coordinator {
namespace {

using testing::HasSubstr;

struct BadRequest {
  const char* method;
  std::string target;
  std::string body;
  std::string named;
  int status = 400;
};

void expect_refused(TestCoordinator& coordinator, http::Client& client,
                    const std::vector<BadRequest>& requests) {
  const std::string before = coordinator.dump();
  for (const BadRequest& request : requests) {
    SCOPED_TRACE(request.target + " " + request.body.substr(0, 100));
    const Verdict verdict = verdict_of([&] { client.send(request.method, request.target, request.body); });
    EXPECT_EQ(verdict.status, request.status);
    EXPECT_THAT(verdict.message, HasSubstr(request.named));
  }
  EXPECT_TRUE(coordinator.dump() == before) << "a refused request changed the store";
}

BadRequest bad_task(const Json& fields, const std::string& named, int status = 400) {
  return {"POST", kTasks, to_text(task_with(fields)), named, status};
}

Json rules_of(const std::vector<std::string>& rules) { return {{"rules", rules}}; }

TEST(BadInput, InATaskIsRefusedByName) {
  TestCoordinator coordinator;
  std::vector<std::string> tags(65);
  for (std::size_t i = 0; i < tags.size(); ++i) tags[i] = "t" + std::to_string(i);
  const auto command = [](const Json& argv) { return Json{{"adapter_config", {{"command", argv}}}}; };
  expect_refused(coordinator, coordinator.as_operator(),
                 {{"POST", kTasks, "", "adapter_config.command"},
                  {"POST", kTasks, "{", "not valid JSON"},
                  {"POST", kTasks, "[]", "JSON object"},
                  {"POST", kTasks, "{\"prompt\": \"\xFF\"}", "not valid JSON"},
                  {"POST", kTasks, std::string(100'000, '['), "depth limit"},
                  {"POST", kTasks, R"({"priority": 1, "priority": 2})", "priority"},
                  bad_task({{"priorty", 1}}, R"(did you mean "priority")"),
                  bad_task({{"priority", 1e30}}, "priority"),
                  bad_task({{"adapter", "sandbx"}}, "adapter"),
                  bad_task({{"timeout_seconds", -1}}, "timeout_seconds"),
                  bad_task({{"max_attempts", 0}}, "max_attempts"),
                  bad_task({{"tags", tags}}, "tags"),
                  bad_task(command("true"), "adapter_config.command"),
                  bad_task(command(Json::array({std::string("a\0b", 3)})), "adapter_config.command[0]"),
                  bad_task(command(Json::array({std::string(64 * kKiB + 1, 'x')})), "limits.value_size"),
                  bad_task(command(std::vector(17, std::string(64 * kKiB, 'x'))), "limits.task_size"),
                  bad_task({{"prompt", std::string(8 * kMiB + 1, 'x')}}, "limits.prompt_size")});
}

TEST(BadInput, OfTooManyValuesIsRefusedUnparsedButPunctuationInAPromptIsText) {
  TestCoordinator coordinator;
  std::string values;
  for (int i = 0; i < 700'000; ++i) values += "{},";
  expect_refused(coordinator, coordinator.as_operator(),
                 {{"POST", kTasks, R"({"prompt": "\\", "tags": [)" + values + "1]}", "1000000 JSON values"}});
  EXPECT_FALSE(coordinator.submit({{"prompt", "\"" + values}}).empty());
}

TEST(BadInput, ElsewhereIsRefusedByName) {
  TestCoordinator coordinator;
  const std::string task = kTasks + "/" + coordinator.submit();
  const std::string rules = kEgress + "/rules";
  expect_refused(
      coordinator, coordinator.as_operator(),
      {{"GET", kTasks + "?limit=0", "", "limit"},
       {"GET", kTasks + "?limit=1001", "", "limit"},
       {"GET", kTasks + "?cursor=zz", "", "cursor"},
       {"GET", kTasks + "?cursor=7a", "", "cursor"},
       {"GET", kTasks + "?state=done", "", "state"},
       {"GET", kTasks + "?stat=queued", "", R"(did you mean "state")"},
       {"GET", kTasks + "?tag=%27%20OR%201", "", "tag"},
       {"GET", kTasks + "/abc", "", "id: "},
       {"GET", "/v1/companies/a%20b/tasks", "", "company"},
       {"GET", task + "?wait=61", "", "wait"},
       {"GET", task + "/log?offset=-1", "", "offset"},
       {"GET", task + "/log?attempt=0", "", "attempt"},
       {"POST", task + "/cancel", R"({"force": true})", "force"},
       {"POST", rules, "{}", "rules"},
       {"POST", rules, R"({"rules": ["good.example", "bad name"]})", "rules[1]"},
       {"POST", rules, R"({"rules": ["good.example", "*.co.uk"]})", "rules[1]"},
       {"POST", rules, R"({"rules": ["good.example"], "private": "perhaps"})", "private"},
       {"DELETE", rules, "", "rule"},
       {"DELETE", rules + "?rule=absent.example", "", "absent.example", 404},
       {"GET", kEgress + "/check?host=*.a.example", "", "host"},
       {"GET", kEgress + "/denials?since=yesterday", "", "since"},
       {"GET", kEgress + "/denials?cursor=7a207a", "", "cursor"},
       {"GET", kEgress + "/events?task=xyz", "", "task"},
       {"POST", "/v1/companies", R"({"id": "../etc"})", "id"},
       {"POST", "/v1/companies", std::string(65 * kKiB, ' '), "64 KiB", 413},
       {"POST", "/v1/tokens", R"({"role": "root"})", "role"},
       {"POST", "/v1/tokens", R"({"role": "operator", "company": "default"})", "company"},
       {"POST", "/v1/tokens", R"({"role": "viewer", "name": "\u001b[2J"})", "name"},
       {"POST", "/v1/tokens", R"({"role": "viewer", "expires_in_seconds": 0})", "expires_in_seconds"},
       {"POST", "/v1/invitations", R"({"companies": []})", "companies"},
       {"POST", "/v1/invitations", R"({"companies": ["nowhere"]})", "nowhere", 404},
       {"POST", "/v1/invitations", R"({"name": "a b"})", "name"}});
}

TEST(BadInput, FromAWorkerIsRefusedByName) {
  TestCoordinator coordinator;
  const TestWorker worker(coordinator, "w1");
  coordinator.submit();
  const auto report = [run = worker.start_next()](const char* fields) {
    Json body = protocol::Report{CompanyId::initial(), run}.to_json();
    body.update(parse_json(fields));
    return to_text(body);
  };
  const std::string secret =
      coordinator.as_operator().post("/v1/invitations", Json::object())["secret"].get<std::string>();
  http::Client client(coordinator.options({}, worker.identity));
  expect_refused(
      coordinator, client,
      {{"POST", protocol::Join::kPath, to_text(protocol::Join{secret, "w2", "junk"}.to_json()),
        "certificate_request"},
       {"POST", protocol::Join::kPath, std::string(65 * kKiB, ' '), "64 KiB", 413},
       {"POST", protocol::Hello::kPath, R"({"protocol": 3})", "session"},
       {"POST", protocol::Sync::kPath,
        to_text(test::claiming(worker.session, std::chrono::seconds(61)).to_json()), "wait_seconds"},
       {"POST", protocol::Report::kPath, report(R"({"outcome": {"state": "queued"}})"), "outcome.state"},
       {"POST", protocol::Report::kPath,
        report(R"({"chunks": [{"offset": 0, "stream": "stdout", "data": "!"}]})"), "chunks[0].data"}});
}

TEST(Limits, AreSettingsAndAreRefusedByName) {
  TestCoordinator coordinator([](Settings& settings) {
    settings.limits = {.task = {.prompt_bytes = 10, .task_bytes = 1000}, .queued_tasks = 2, .rules = 2};
  });
  http::Client& client = coordinator.as_operator();
  const std::string first = coordinator.submit({{"prompt", "0123456789"}, {"idempotency_key", "k"}});
  coordinator.submit();
  client.post(kEgress + "/rules", rules_of({"a.example"}));
  expect_refused(
      coordinator, client,
      {bad_task({{"prompt", "0123456789a"}}, "limits.prompt_size"),
       bad_task({{"prompt", std::string(kMiB, 'x')}}, "limits.prompt_size", 413),
       bad_task(Json::object(), "limits.queued_tasks", 429),
       {"POST", kEgress + "/rules", to_text(rules_of({"b.example", "c.example"})), "limits.rules", 429}});

  EXPECT_EQ(coordinator.submit({{"prompt", "0123456789"}, {"idempotency_key", "k"}}), first);
  client.post(kTasks + "/" + first + "/cancel", Json::object());
  EXPECT_EQ(coordinator.show(coordinator.submit())["state"], "queued");
  EXPECT_EQ(column(client.post(kEgress + "/rules", rules_of({"A.example", "b.example"}))["items"], "added"),
            Json::array({false, true}));
}

TEST(Rules, ReachWorkersThroughTheirHeldHeartbeatAndWithEachConfirm) {
  TestCoordinator coordinator;
  TestWorker worker(coordinator, "w1");
  HeldPoll heartbeat([&] { return worker.heartbeat(); });
  coordinator.as_operator().post(kEgress + "/rules", rules_of({"a.example"}));
  const protocol::Policy added = heartbeat.get().policies.at(0);
  EXPECT_EQ(added.rules, std::vector{EgressRule::parse("a.example")});

  coordinator.submit();
  EXPECT_EQ(worker.confirm(worker.claim().value(), RunId::generate()).policy.value().version, added.version);
  worker.policies[added.company] = added.version;
  coordinator.submit();
  EXPECT_FALSE(worker.confirm(worker.claim().value(), RunId::generate()).policy);

  HeldPoll next([&] { return worker.heartbeat(); });
  coordinator.as_operator().remove(kEgress + "/rules", {{"rule", "A.Example"}});
  EXPECT_TRUE(next.get().policies.at(0).rules.empty());
}

TEST(Rules, AreListedAndExplained) {
  TestCoordinator coordinator;
  http::Client& client = coordinator.as_operator();
  client.post(kEgress + "/rules", rules_of({"db.example:5432", "*.a.example"}));
  client.post(kEgress + "/rules", {{"rules", Json::array({"db.example:5432"})}, {"private", true}});
  const Json rules = coordinator.list(kEgress + "/rules", {}, 1);
  EXPECT_EQ(column(rules, "rule"), Json::array({"*.a.example", "db.example:5432"}));
  EXPECT_EQ(column(rules, "private"), Json::array({false, true}));

  const struct {
    const char* host;
    bool allowed;
    const char* explanation;
  } cases[] = {{"x.a.example", true, "*.a.example"},
               {"a.example", false, "not on the allowlist"},
               {"db.example:5432", true, "db.example:5432"},
               {"db.example:22", false, "that port is not allowed"}};
  for (const auto& c : cases) {
    const Json reply = client.get(kEgress + "/check", {{"host", c.host}});
    EXPECT_EQ(reply["allowed"], c.allowed) << c.host;
    EXPECT_THAT(reply["explanation"].get<std::string>(), HasSubstr(c.explanation));
  }
}

DenialTally denied(const std::string& name, std::uint64_t count, int second, std::uint16_t port = 0) {
  const Timestamp time{std::chrono::seconds(second)};
  return {{name, port, denial_reason::kNotAllowed}, count, time, time};
}

TEST(Denials, AreOneRowForEachRunAndNameAndAreGroupedByName) {
  TestCoordinator coordinator;
  const TestWorker worker(coordinator, "w1");
  const std::string task = coordinator.submit();
  const RunId run = worker.start_next();
  for (const std::uint64_t total : {2U, 5U, 5U, 2U})
    worker.report(run, {}, {}, {denied("a.example", total, 10)});
  coordinator.submit();
  worker.report(worker.start_next(), {}, {},
                {denied("a.example", 1, 20, 22), denied("b.example", 1, 20), denied("\x1B[2J", 1, 30)});

  const Json events = coordinator.list(kEgress + "/events", {{"task", task.substr(0, 12)}});
  ASSERT_EQ(events.size(), 1U);
  EXPECT_EQ(events[0]["company"], "default");
  EXPECT_EQ(events[0]["task"], task);
  EXPECT_EQ(events[0]["count"], 5);
  EXPECT_EQ(coordinator.show(task)["denials"], events);
  EXPECT_EQ(coordinator.list(kEgress + "/events", {}, 1).size(), 4U);
  EXPECT_EQ(coordinator.list(kEgress + "/events", {{"name", "A.example"}}).size(), 2U);

  const Json names = coordinator.list(kEgress + "/denials", {}, 1);
  ASSERT_EQ(column(names, "name"), Json::array({"\\x1b[2J", "a.example", "b.example"}));
  EXPECT_EQ(names[1]["count"], 6);
  EXPECT_EQ(names[1]["task_count"], 2);
  EXPECT_EQ(names[1]["ports"], Json::array({22}));
  EXPECT_EQ(coordinator.list(kEgress + "/denials", {{"since", "1970-01-01T00:00:25Z"}}).size(), 1U);
}

TEST(Denials, PastTheLimitAreCountedInOneRow) {
  TestCoordinator coordinator([](Settings& settings) { settings.limits.denials = 1; });
  const TestWorker worker(coordinator, "w1");
  coordinator.submit();
  const RunId run = worker.start_next();
  const std::vector tallies{denied("a.example", 1, 1), denied("b.example", 2, 1), denied("c.example", 3, 1)};
  for (int repeat = 0; repeat < 2; ++repeat) worker.report(run, {}, {}, tallies);
  const Json events = coordinator.list(kEgress + "/events");
  EXPECT_EQ(column(events, "name"), Json::array({"*", "a.example"}));
  EXPECT_EQ(column(events, "count"), Json::array({5, 1}));
}

TEST(Denials, TheSharedRowTakesNoNamesPlace) {
  TestCoordinator coordinator([](Settings& settings) { settings.limits.denials = 1; });
  const TestWorker worker(coordinator, "w1");
  coordinator.submit();
  const RunId run = worker.start_next();
  DenialTally rest = denied("*", 7, 1);
  rest.denial = {.name = "*", .reason = denial_reason::kOverflow};
  worker.report(run, {}, {}, {rest});
  worker.report(run, {}, {}, {denied("a.example", 1, 1)});
  const Json events = coordinator.list(kEgress + "/events");
  EXPECT_EQ(column(events, "name"), Json::array({"a.example", "*"}));
  EXPECT_EQ(column(events, "count"), Json::array({1, 7}));
}

}  // namespace
}  // namespace trimus::coordinator
