// The card, and what only one binding or dialect has. The comments name requirements of A2A's conformance
// kit.
#include "tests/e2e/a2a_wire/served_agent.h"

namespace trimus::test {
namespace {

using testing::HasSubstr;

class A2aBindings : public testing::Test {
 protected:
  http::OutboundRequest anonymous(const std::string& target) const {
    http::OutboundRequest request = agent_.request("GET", target);
    request.headers.clear();
    return request;
  }
  http::OutboundRequest old_request(const std::string& method, const Json& params) const {
    return with_header(agent_.request(Binding::json_rpc, method, params), "A2A-Version", "");
  }
  Json old_call(const std::string& method, const Json& params) const {
    return unwrapped(agent_.fetch(old_request(method, params)).body);
  }
  static Json old_saying(const std::string& text) {
    return saying("", {{"kind", "message"},
                       {"role", "user"},
                       {"parts", Json::array({Json{{"kind", "text"}, {"text", text}}})}});
  }

  ServedAgent agent_;
};

// CARD-DISC, CARD-STRUCT, CARD-PROTO, BIND-FIELD.
TEST_F(A2aBindings, AnybodyCanReadTheCardAndRevalidateIt) {
  const http::OutboundRequest request = anonymous("/.well-known/agent-card.json");
  const http::OutboundReply reply = agent_.fetch(request);
  const Json card = parse_json(reply.body);
  for (const char* key : {"name", "description", "version"}) EXPECT_NE(card.at(key), "") << key;
  for (const char* key : {"defaultInputModes", "defaultOutputModes", "skills", "securityRequirements"})
    EXPECT_FALSE(card.at(key).empty()) << key;
  EXPECT_EQ(card.at("capabilities").at("pushNotifications"), false);
  const std::string url = agent_.instance.api_options().url.str() + "/a2a";
  const auto interface = [&](const char* binding, const char* version) {
    return Json{{"url", url}, {"protocolBinding", binding}, {"protocolVersion", version}};
  };
  EXPECT_EQ(
      card.at("supportedInterfaces"),
      Json::array({interface("JSONRPC", "1.0"), interface("HTTP+JSON", "1.0"), interface("JSONRPC", "0.3")}));
  const std::string current = agent_.fetch(with_header(request, "A2A-Version", "1.0")).body;
  EXPECT_EQ(agent_.fetch(with_header(request, "A2A-Version", "99.0")).body, current);
  EXPECT_FALSE(parse_json(current).contains("url"));
  EXPECT_EQ(card.at("url"), url);

  EXPECT_EQ(reply.head.header("cache-control"), "max-age=60");
  const std::string tag = reply.head.header("etag");
  EXPECT_EQ(agent_.fetch(with_header(request, "If-None-Match", "\"old\", " + tag)).head.status, 304);
  EXPECT_EQ(agent_.fetch(with_header(request, "If-None-Match", "\"old\"")).head.status, 200);

  const http::OutboundReply old = agent_.fetch(anonymous("/.well-known/agent.json"));
  EXPECT_EQ(parse_json(old.body).at("url"), url);
  EXPECT_NE(old.head.header("etag"), tag);
  EXPECT_EQ(agent_.fetch(with_header(request, "A2A-Version", "0.3")).body, old.body);
  EXPECT_EQ(agent_.fetch(anonymous("/.well-known/agent-card.json?company=No%20Such!")).head.status, 400);
}

// JSONRPC, CORE-ERR.
TEST_F(A2aBindings, JsonRpcEchoesTheIdAndNamesWhatIsWrongWithAnEnvelope) {
  const struct {
    const char* body;
    const char* id;
    int code;
  } cases[] = {
      {R"({"jsonrpc":"2.0","id":"a","method":"ListTasks"})", R"("a")", 0},
      {R"({"jsonrpc":"2.0","id":0,"method":"GetExtendedAgentCard","params":null})", "0", 0},
      {R"({"jsonrpc":"2.0","id":1,"method":"ListTa)", "null", -32700},
      {R"([{"jsonrpc":"2.0","id":1,"method":"ListTasks"}])", "null", -32600},
      {R"({"jsonrpc":"2.0","id":{},"method":"ListTasks"})", "null", -32600},
      {R"({"jsonrpc":"1.0","id":1,"method":"ListTasks"})", "1", -32600},
      {R"({"jsonrpc":"2.0","id":1,"method":7})", "1", -32600},
      {R"({"jsonrpc":"2.0","id":1,"method":"Fly"})", "1", -32601},
      {R"({"jsonrpc":"2.0","id":1,"method":"tasks/get","params":{"id":"t"}})", "1", -32601},
      {R"({"jsonrpc":"2.0","id":1,"method":"GetTask","params":["t"]})", "1", -32602},
      {R"({"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":7}})", "1", -32602},
  };
  for (const char* path : {"/a2a", "/a2a/"}) {
    for (const auto& c : cases) {
      const http::OutboundReply reply = agent_.fetch(agent_.request("POST", path, c.body));
      const Json body = parse_json(reply.body);
      EXPECT_EQ(reply.head.status, 200) << c.body;
      EXPECT_EQ(to_text(body.at("id")), c.id) << c.body;
      EXPECT_EQ(body.value("/error/code"_json_pointer, 0), c.code) << c.body;
    }
  }
}

// HTTP_JSON.
TEST_F(A2aBindings, HttpJsonAnswersInTheMediaTypeThatWasNamedAndSubscribesByGetToo) {
  const http::OutboundRequest send =
      agent_.request(Binding::http_json, "SendMessage", immediately(saying("hi")));
  EXPECT_EQ(agent_.fetch(send).head.media_type(), "application/json");
  const http::OutboundReply reply =
      agent_.fetch(with_header(send, "Content-Type", "application/a2a+json; charset=utf-8"));
  EXPECT_EQ(reply.head.media_type(), "application/a2a+json");
  const std::string id = parse_json(reply.body).at("task").at("id").get<std::string>();
  const Listener subscriber(agent_, agent_.request("GET", "/a2a/tasks/" + id + ":subscribe"));
  EXPECT_EQ(subscriber.events().at(0).at("task").at("id"), id);

  const http::OutboundReply broken = agent_.fetch(agent_.request("POST", "/a2a/message:send", "{"));
  EXPECT_EQ(broken.head.status, 400);
  EXPECT_EQ(parse_json(broken.body).at("error").at("status"), "INVALID_ARGUMENT");
}

TEST_F(A2aBindings, TheOldDialectTagsEverythingAndMarksTheFinalUpdate) {
  Json params = old_saying("data");
  params["configuration"]["blocking"] = false;
  const Json task = old_call("message/send", params);
  EXPECT_EQ(task.at("kind"), "task");
  EXPECT_EQ(task.at("status").at("state"), "submitted");
  EXPECT_EQ(task.at("history").at(0).at("role"), "user");
  Listener asking(agent_, old_request("message/stream", old_saying("ask")));
  Listener subscriber(agent_, old_request("tasks/resubscribe", {{"id", task.at("id")}}));
  agent_.add_worker();

  std::vector<Json> events = subscriber.await_end();
  EXPECT_EQ(events.back().at("kind"), "status-update");
  EXPECT_EQ(events.back().at("final"), true);
  events.pop_back();
  for (const Json& event : events) EXPECT_FALSE(event.value("final", false)) << event;
  EXPECT_EQ(events.back().at("kind"), "artifact-update");
  EXPECT_EQ(events.back().at("artifact").at("parts").at(0).at("data").at("value").at(0).at("count"), 42);

  const Json question = asking.await_end().back();
  EXPECT_EQ(question.at("final"), true);
  EXPECT_EQ(question.at("status").at("state"), "input-required");
  EXPECT_EQ(question.at("status").at("message").at("kind"), "message");
  EXPECT_EQ(old_call("message/send", old_saying("hi")).at("status").at("state"), "completed");
}

TEST_F(A2aBindings, ARefusedStreamIsAnEventOnlyInTheOldDialect) {
  Json unknown_skill = old_saying("hi");
  unknown_skill["message"]["metadata"]["skill"] = "absent";
  const std::tuple<const char*, Json, const char*> cases[] = {
      {"message/stream", unknown_skill, "INVALID_PARAMS"},
      {"message/stream", {{"message", 7}}, "INVALID_PARAMS"},
      {"tasks/resubscribe", {{"id", "absent"}}, "TASK_NOT_FOUND"}};
  for (const auto& [method, params, reason] : cases) {
    Listener refused(agent_, old_request(method, params));
    const std::vector<Json> events = refused.await_end();
    ASSERT_EQ(events.size(), 1U);
    EXPECT_EQ(reason_of(events.front()), reason);
    EXPECT_THAT(refused.text(), testing::StartsWith("data: "));
  }
  for (const auto& request : {old_request("message/send", unknown_skill),
                              agent_.request(Binding::json_rpc, "SubscribeToTask", {{"id", "absent"}})})
    EXPECT_EQ(agent_.fetch(request).head.media_type(), "application/json");
}

TEST_F(A2aBindings, AnAnswerIsWholeOrSaysThatItIsNot) {
  agent_.add_worker();
  const Json noisy = old_call("message/send", old_saying("noisy"));
  ASSERT_EQ(noisy.at("artifacts").size(), 1U) << noisy;
  EXPECT_EQ(noisy.at("/artifacts/0/parts/0/text"_json_pointer), "answered\n");
  EXPECT_FALSE(noisy.at("status").contains("message"));

  const std::string exact = agent_.fetch(old_request("message/send", old_saying("exact"))).body;
  EXPECT_EQ(unwrapped(exact).at("/artifacts/0/parts/0/text"_json_pointer), "a,b\r\n\f\xE2\x80\x8F");
  EXPECT_THAT(exact, HasSubstr("[123456789012345678901234567890]"));

  std::vector<Json> events = Listener(agent_, old_request("message/stream", old_saying("huge"))).await_end();
  EXPECT_EQ(events.back().at("status").at("state"), "completed");
  EXPECT_THAT(to_text(events.back().at("status").at("message")), HasSubstr("The result is incomplete"));
  events.pop_back();
  EXPECT_EQ(events.back().at("artifact").at("artifactId"), "incomplete");
}

TEST_F(A2aBindings, TheOldDialectRefusesMalformedSendsAsBadParams) {
  for (const char* text :
       {R"([])", R"({"message":7})", R"({"message":{"role":"agent"}})", R"({"message":{"role":"user"}})",
        R"({"message":{"messageId":"m","role":"user","parts":"text"}})",
        R"({"message":{"messageId":"m","role":"user","parts":[7,{"file":7},{"file":{"bytes":"!"}}]}})",
        R"({"message":{"messageId":"m","role":"user","parts":[{"text":""}]},"configuration":[]})"}) {
    EXPECT_EQ(reason_of(old_call("message/send", parse_json(text))), "INVALID_PARAMS") << text;
  }
  EXPECT_THAT(to_text(old_call("tasks/list", Json::object())), HasSubstr("-32601"));
}

}  // namespace
}  // namespace trimus::test
