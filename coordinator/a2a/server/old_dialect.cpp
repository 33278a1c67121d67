#include "coordinator/a2a/server/old_dialect.h"

#include <algorithm>

#include "coordinator/a2a/wire/agent_card.h"
#include "shared/text/strings.h"

namespace trimus::a2a::old_dialect {
namespace {

void move_key(Json& from, const char* old_key, Json& to, const char* new_key) {
  if (!from.contains(old_key)) return;
  Json value = std::move(from[old_key]);
  from.erase(old_key);
  to[new_key] = std::move(value);
}

// A text or data part reads as it is, since `kind` is then just an unknown field.
void upgrade_part(Json& part) {
  if (!part.contains("file")) return;
  Json file = std::move(part["file"]);
  move_key(file, "bytes", part, "raw");
  move_key(file, "uri", part, "url");
  move_key(file, "name", part, "filename");
  move_key(file, "mimeType", part, "mediaType");
}

void downgrade_part(Json& part) {
  if (part.contains("raw") || part.contains("url")) {
    Json file;
    move_key(part, "raw", file, "bytes");
    move_key(part, "url", file, "uri");
    move_key(part, "filename", file, "name");
    move_key(part, "mediaType", file, "mimeType");
    part["file"] = std::move(file);
    part["kind"] = "file";
    return;
  }
  part.erase("filename");
  part.erase("mediaType");
  part["kind"] = part.contains("text") ? "text" : "data";
  if (part.contains("data") && !part["data"].is_object()) {
    // 0.3 has only objects. The Python SDK unwraps what is marked so.
    part["data"] = Json{{"value", std::move(part["data"])}};
    part["metadata"]["data_part_compat"] = true;
  }
}

void downgrade_each(Json& holder, const char* key, void (*downgrade)(Json&)) {
  if (holder.contains(key)) std::for_each(holder[key].begin(), holder[key].end(), downgrade);
}

void downgrade_parts(Json& holder) { downgrade_each(holder, "parts", downgrade_part); }

// TASK_STATE_INPUT_REQUIRED becomes input-required.
void downgrade_name(Json& name, std::string_view prefix) {
  std::string word = to_lower(name.get<std::string>().substr(prefix.size()));
  std::ranges::replace(word, '_', '-');
  name = word == "unspecified" ? "unknown" : word;
}

void downgrade_message(Json& message) {
  message["kind"] = "message";
  downgrade_name(message["role"], "ROLE_");
  downgrade_parts(message);
}

void downgrade_status(Json& status) {
  downgrade_name(status["state"], "TASK_STATE_");
  if (status.contains("message")) downgrade_message(status["message"]);
}

void downgrade_task(Json& task) {
  task["kind"] = "task";
  downgrade_status(task["status"]);
  downgrade_each(task, "artifacts", downgrade_parts);
  downgrade_each(task, "history", downgrade_message);
}

}  // namespace

Json upgrade_params(Method method, Json params) {
  if (method != Method::send && method != Method::send_streaming) return params;
  const Field role = Field(params).at("message").at("role");
  if (role.text() != "user") role.fail("a client's message has the role \"user\"");
  const auto blocking = Field(params).section("configuration").find("blocking");
  const bool return_immediately = blocking && !blocking->boolean();

  Json& configuration = params["configuration"];
  configuration["returnImmediately"] = return_immediately;
  move_key(configuration, "pushNotificationConfig", configuration, "taskPushNotificationConfig");
  Json& message = params["message"];
  message["role"] = "ROLE_USER";
  for (Json& part : message["parts"]) upgrade_part(part);
  return params;
}

Json downgrade_result(Method method, Json result) {
  if (method == Method::extended_card) return downgrade_card(std::move(result));
  if (method == Method::send) return downgrade_event(std::move(result), true);
  downgrade_task(result);
  return result;
}

Json downgrade_event(Json event, bool is_last) {
  Json& bare = event.front();
  if (event.contains("task")) {
    downgrade_task(bare);
  } else if (event.contains("statusUpdate")) {
    bare["kind"] = "status-update";
    bare["final"] = is_last;
    downgrade_status(bare["status"]);
  } else {
    bare["kind"] = "artifact-update";
    downgrade_parts(bare["artifact"]);
  }
  return std::move(bare);
}

Json downgrade_card(Json card) {
  card["url"] = card["supportedInterfaces"][0]["url"].get<std::string>();
  card["preferredTransport"] = kJsonRpc;
  card["protocolVersion"] = "0.3.0";
  card["securitySchemes"]["token"] = {{"type", "http"}, {"scheme", "Bearer"}};
  card["security"] = Json::array({Json{{"token", Json::array()}}});
  if (card["securitySchemes"].contains("certificate")) {
    card["securitySchemes"]["certificate"] = {{"type", "mutualTLS"}};
    card["security"].push_back(Json{{"certificate", Json::array()}});
  }
  card["supportsAuthenticatedExtendedCard"] = card["capabilities"]["extendedAgentCard"].get<bool>();
  card["capabilities"].erase("extendedAgentCard");
  card.erase("supportedInterfaces");
  card.erase("securityRequirements");
  return card;
}

}  // namespace trimus::a2a::old_dialect
