#include "coordinator/a2a/server/bindings.h"

#include <array>

#include "coordinator/a2a/server/old_dialect.h"
#include "shared/text/strings.h"

namespace trimus::a2a {
namespace {

constexpr std::size_t kMaxRequestBytes = 32 * kMiB;
constexpr const char* kA2aMediaType = "application/a2a+json";

Error unsupported_version(const std::string& complaint) {
  return {Fault::version_not_supported, complaint + "; send the header `A2A-Version: 1.0`"};
}

Json read_body(coordinator::Call& call) {
  const std::string header = call.request.header("Content-Type");
  const std::string type = to_lower(trim(std::string_view(header).substr(0, header.find(';'))));
  if (!type.empty() && type != "application/json" && type != kA2aMediaType) {
    throw Error(Fault::content_type_not_supported,
                "the request is " + quote(type) + "; send `Content-Type: application/json`");
  }
  try {
    return call.read_json(kMaxRequestBytes);
  } catch (const InvalidInput& error) {
    throw Error(Fault::not_json, error.what());
  }
}

struct RpcMethod {
  Method method;
  const char* name;
  const char* old_name;  // In A2A 0.3, if that has it.
};

constexpr std::array<RpcMethod, 11> kRpcMethods{{
    {Method::send, "SendMessage", "message/send"},
    {Method::send_streaming, "SendStreamingMessage", "message/stream"},
    {Method::get, "GetTask", "tasks/get"},
    {Method::list, "ListTasks", nullptr},
    {Method::cancel, "CancelTask", "tasks/cancel"},
    {Method::subscribe, "SubscribeToTask", "tasks/resubscribe"},
    {Method::extended_card, "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"},
    {Method::push_config, "CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set"},
    {Method::push_config, "GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get"},
    {Method::push_config, "ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list"},
    {Method::push_config, "DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete"},
}};

std::optional<Method> method_named(const std::string& name, bool is_old) {
  for (const RpcMethod& known : kRpcMethods) {
    const char* spelling = is_old ? known.old_name : known.name;
    if (spelling != nullptr && name == spelling) return known.method;
  }
  return std::nullopt;
}

Method find_rpc_method(const std::string& name, const std::string& version) {
  if (version != kVersion && version != kOldVersion)
    throw unsupported_version("this agent speaks A2A 1.0 and 0.3, not " + quote(version));
  if (const auto method = method_named(name, version == kOldVersion)) return *method;
  if (method_named(name, /*is_old=*/false))
    throw unsupported_version(name + " is not in A2A 0.3, which is what a request without a version means");
  throw Error(Fault::method_not_found, "A2A " + version + " has no method " + quote(name));
}

Json rpc_reply(const Json& id, const char* key, Json value) {
  return {{"jsonrpc", "2.0"}, {"id", id}, {key, std::move(value)}};
}

Json read_rpc_id(const Json& request) {
  if (!request.is_object())
    throw Error(Fault::invalid_request, "send one JSON-RPC request, as an object; batches are not supported");
  Json id = request.value("id", Json());
  if (id.is_structured() || id.is_boolean())
    throw Error(Fault::invalid_request, "id: expected a string or a number");
  // It is kept for as long as the call waits.
  if (to_text(id).size() > 4 * kKiB) throw Error(Fault::invalid_request, "id: is longer than 4 KiB");
  return id;
}

bool asks_for_old_stream(const Json& request, const std::string& version) {
  const auto name = request.find("method");
  if (version != kOldVersion || name == request.end() || !name->is_string()) return false;
  const auto method = method_named(name->get_ref<const std::string&>(), /*is_old=*/true);
  return method == Method::send_streaming || method == Method::subscribe;
}

http::Response answer_rpc(const coordinator::Call& call, const std::string& version, const Json& id,
                          Json request) {
  if (request["jsonrpc"] != "2.0" || !request["method"].is_string())
    throw Error(Fault::invalid_request, R"(a request needs "jsonrpc": "2.0" and a "method")");
  const Method method = find_rpc_method(request["method"].get<std::string>(), version);
  const bool is_old = version == kOldVersion;

  Json params = request["params"].is_null() ? Json::object() : std::move(request["params"]);
  if (is_old) params = old_dialect::upgrade_params(method, std::move(params));
  request = nullptr;  // Or whatever else it held would stay in memory through a long wait.
  Answer answer = invoke(call, method, std::move(params));
  if (!answer.stream) {
    if (is_old) answer.result = old_dialect::downgrade_result(method, std::move(answer.result));
    return http::json_response(rpc_reply(id, "result", std::move(answer.result)));
  }
  const auto frame_event = [id, is_old](const StreamEvent& event, bool is_last) {
    Json result = encode_event(event);
    if (is_old) result = old_dialect::downgrade_event(std::move(result), is_last);
    return rpc_reply(id, "result", std::move(result));
  };
  const auto frame_error = [id](const Error& error) {
    return rpc_reply(id, "error", encode_rpc_error(error));
  };
  return event_stream(std::move(answer.stream), {frame_event, frame_error, !is_old});
}

Json http_error_body(const Error& error) { return {{"error", encode_http_error(error)}}; }

Json read_http_params(coordinator::Call& call, Method method) {
  if (method == Method::send || method == Method::send_streaming) return read_body(call);
  Json params = Json::object();
  for (const auto& [key, value] : call.request.query()) {
    if (!value.empty()) params[key] = value;
  }
  if (method == Method::get || method == Method::cancel || method == Method::subscribe)
    params["id"] = call.request.parameter("id");
  return params;
}

http::Response answer_http(coordinator::Call& call, Method method) {
  try {
    if (requested_version(call.request) != kVersion)
      throw unsupported_version("this agent speaks only A2A 1.0 over HTTP+JSON");
    Answer answer = invoke(call, method, read_http_params(call, method));
    if (!answer.stream) return http::json_response(answer.result);
    return event_stream(
        std::move(answer.stream),
        {[](const StreamEvent& event, bool) { return encode_event(event); }, http_error_body});
  } catch (const Error& error) {
    const Json body = http_error_body(error);
    return http::json_response(body, body.at("error").at("code").get<int>());
  }
}

}  // namespace

http::Response serve_json_rpc(coordinator::Call& call) {
  Json id;
  // A client of 0.3 reads nothing but events in the reply to a streaming method. One of 1.0 expects JSON.
  bool refuses_by_event = false;
  const auto refuse = [&](const Error& error) {
    const Json reply = rpc_reply(id, "error", encode_rpc_error(error));
    return refuses_by_event ? single_event(reply) : http::json_response(reply);
  };
  try {
    Json request = read_body(call);
    id = read_rpc_id(request);
    std::string version = requested_version(call.request);
    if (version.empty()) version = kOldVersion;
    refuses_by_event = asks_for_old_stream(request, version);
    return answer_rpc(call, version, id, std::move(request));
  } catch (const Error& error) {
    return refuse(error);
  } catch (const InvalidInput& error) {
    return refuse({Fault::invalid_params, error.what()});
  }
}

http::Response serve_http_json(coordinator::Call& call, Method method) {
  http::Response response = answer_http(call, method);
  // Clients of 1.0.0 know only application/json.
  const std::string named = to_lower(call.request.header("Accept") + call.request.header("Content-Type"));
  if (!response.chunks && named.find(kA2aMediaType) != std::string::npos)
    response.content_type = kA2aMediaType;
  return response;
}

std::string requested_version(const http::Request& request) {
  const std::string header = request.header(kVersionHeader);
  return major_and_minor(header.empty() ? request.query()[kVersionHeader] : header);
}

http::Response refusal(const http::Error& error) {
  return http::json_response({{"error", encode_http_error(error.status(), error.code(), error.what())}},
                             error.status());
}

}  // namespace trimus::a2a
