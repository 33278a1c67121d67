#include "tests/e2e/a2a_wire/served_agent.h"

#include <map>

#include "shared/json/field.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::test {
namespace {

constexpr const char* kScript = R"(prompt=$(cat); cd "$TRIMUS_OUTBOX"
  case $prompt in
    ask) echo 'Which colour?' >question ;;
    data) echo '[{"key":"value","count":42}]' >data.json ;;
    file) mkdir files; cat "$OLDPWD/in.txt" >files/output.txt ;;
    long) yes é | tr -d '\n' | head -c 1000000 ;;
    noisy) head -c 18M /dev/zero >&2; echo answered ;;
    huge) yes | head -c 2M ;;
    exact) printf 'a,b\r\n\f\342\200\217' >text; echo '[123456789012345678901234567890]' >data.json ;;
    fail) exit 3 ;;
    hold) echo holding; exec sleep 600 ;;
    flood) seq 3000000; echo holding; exec sleep 600 ;;
    *) printf 'heard %s' "$prompt" >text ;;
  esac)";

const std::map<std::string, std::string> kHttpRoutes{
    {"SendMessage", "POST /message:send"},
    {"SendStreamingMessage", "POST /message:stream"},
    {"GetTask", "GET /tasks/ID"},
    {"ListTasks", "GET /tasks"},
    {"CancelTask", "POST /tasks/ID:cancel"},
    {"SubscribeToTask", "POST /tasks/ID:subscribe"},
    {"GetExtendedAgentCard", "GET /extendedAgentCard"},
    {"CreateTaskPushNotificationConfig", "POST /tasks/ID/pushNotificationConfigs"},
    {"ListTaskPushNotificationConfigs", "GET /tasks/ID/pushNotificationConfigs"},
    {"GetTaskPushNotificationConfig", "GET /tasks/ID/pushNotificationConfigs/hook"},
    {"DeleteTaskPushNotificationConfig", "DELETE /tasks/ID/pushNotificationConfigs/hook"}};

}  // namespace

std::ostream& operator<<(std::ostream& stream, Binding binding) {
  return stream << (binding == Binding::json_rpc ? "JsonRpc" : "HttpJson");
}

ServedAgent::ServedAgent() {
  instance.must({"agent", "create", "helper", "--set", "accepts_workspaces=true", "--", "sh", "-c", kScript});
  instance.must({"agent", "publish", "helper", "--description", "Does as it is told"});
  token = make_token("caller");
}

Json ServedAgent::make_token(const std::string& role) const {
  return http::Client(instance.api_options()).post("/v1/tokens", {{"role", role}, {"company", "default"}});
}

http::OutboundRequest ServedAgent::request(const std::string& method, const std::string& target,
                                           std::string body) const {
  return {.method = method,
          .url = http::Url::parse(instance.api_options().url.str() + target),
          .headers = {{"Authorization", "Bearer " + token.at("secret").get<std::string>()},
                      {"A2A-Version", "1.0"},
                      {"Content-Type", "application/json"}},
          .body = std::move(body),
          .timeout = 3 * kPatience,
          .max_reply_bytes = 1U << 30U};
}

http::OutboundRequest ServedAgent::request(Binding binding, const std::string& method, Json params) const {
  if (binding == Binding::json_rpc)
    return request("POST", "/a2a",
                   to_text({{"jsonrpc", "2.0"}, {"id", 7}, {"method", method}, {"params", params}}));

  const std::vector<std::string> route = split(kHttpRoutes.at(method), ' ');
  std::string path = "/a2a" + route[1];
  if (const std::size_t place = path.find("ID"); place != std::string::npos) {
    path.replace(place, 2, params.at("id").get<std::string>());
    params.erase("id");
  }
  if (route[0] == "POST") return request("POST", path, params.empty() ? "" : to_text(params));
  http::Query query;
  for (const auto& [key, value] : Field(params).entries()) query[key] = value.scalar_text();
  return request(route[0], http::with_query(path, query));
}

http::OutboundOptions ServedAgent::client_options() const {
  return {.consent = {.private_targets = {ConsentedTarget::parse("127.0.0.1")}},
          .trusted_pem = instance.api_options().trusted_pem};
}

http::OutboundReply ServedAgent::fetch(const http::OutboundRequest& request) const {
  return http::OutboundClient(client_options()).fetch(request);
}

http::OutboundRequest with_header(http::OutboundRequest request, const std::string& name,
                                  const std::string& value) {
  std::erase_if(request.headers, [&](const auto& header) { return header.first == name; });
  if (!value.empty()) request.headers.emplace_back(name, value);
  return request;
}

Json saying(const std::string& text, const Json& fields) {
  Json message{{"messageId", to_hex(random_bytes(8))},
               {"role", "ROLE_USER"},
               {"parts", Json::array({Json{{"text", text}}})}};
  message.update(fields);
  return {{"message", message}};
}

Json immediately(Json params) {
  params["configuration"]["returnImmediately"] = true;
  return params;
}

Json unwrapped(const std::string& text) {
  Json reply = parse_json(text);
  if (!reply.contains("jsonrpc")) return reply;
  EXPECT_EQ(reply.at("jsonrpc"), "2.0");
  EXPECT_EQ(reply.at("id"), 7);
  EXPECT_EQ(reply.size(), 3U);
  return reply.contains("result") ? reply.at("result") : Json{{"error", reply.at("error")}};
}

std::string reason_of(const Json& reply) {
  if (!reply.contains("error")) return to_text(reply);
  const Json& error = reply.at("error");
  const Json& info = error.at(error.contains("data") ? "data" : "details").at(0);
  EXPECT_EQ(info.at("@type"), "type.googleapis.com/google.rpc.ErrorInfo");
  return info.at("reason").get<std::string>();
}

Listener::Listener(const ServedAgent& agent, const http::OutboundRequest& request)
    : client_(agent.client_options()) {
  const auto on_head = [](const http::ReplyHead& head) {
    EXPECT_EQ(head.status, 200);
    EXPECT_EQ(head.media_type(), "text/event-stream");
    return true;
  };
  const auto on_body = [this](std::string_view piece) {
    const std::lock_guard lock(mutex_);
    text_ += piece;
    return true;
  };
  reading_ = std::async(std::launch::async,
                        [this, request, on_head, on_body] { client_.stream(request, {on_head, on_body}); });
  EXPECT_TRUE(eventually([&] { return has_ended() || !events().empty(); }));
}

std::string Listener::text() const {
  const std::lock_guard lock(mutex_);
  return text_;
}

std::vector<Json> Listener::events() const {
  std::vector<std::string> lines = split(text(), '\n');
  lines.pop_back();  // It may be unfinished.
  std::vector<Json> events;
  for (const std::string& line : lines) {
    if (line.starts_with("data: ")) events.push_back(unwrapped(line.substr(6)));
  }
  return events;
}

std::vector<Json> Listener::await_end() {
  reading_.get();
  return events();
}

bool Listener::has_ended() const {
  return !reading_.valid() || reading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace trimus::test
