#include "coordinator/a2a/wire/requests.h"

#include <cstdint>
#include <limits>

#include "coordinator/a2a/wire/errors.h"
#include "coordinator/a2a/wire/proto_json.h"
#include "shared/json/json_of.h"

namespace trimus::a2a {

Json encode(const SendRequest& request) {
  Json configuration = Json::object();
  proto::put(configuration, "returnImmediately", request.return_immediately);
  if (request.history_length) configuration["historyLength"] = *request.history_length;
  Json json{{"message", encode(request.message)}};
  proto::put(json, "configuration", std::move(configuration));
  proto::put(json, "metadata", request.metadata);
  return json;
}

Json encode(const TaskPage& page) {
  return {{"tasks", json_array(page.tasks, [](const Task& task) { return encode(task); })},
          {"nextPageToken", page.next_page_token},
          {"pageSize", page.page_size},
          {"totalSize", page.total_size}};
}

HistoryLength read_history_length(const Field& holder) {
  const auto field = proto::find(holder, "historyLength");
  if (!field) return std::nullopt;
  return static_cast<std::size_t>(field->integer(0, std::numeric_limits<std::int32_t>::max()));
}

SendRequest read_send_request(const Field& field) {
  const Field message = field.at("message");
  const Field configuration = field.section("configuration");
  if (proto::find(configuration, "taskPushNotificationConfig")) throw push_not_supported();
  SendRequest request{.message = read_message(message),
                      .history_length = read_history_length(configuration),
                      .return_immediately = proto::flag(configuration, "returnImmediately"),
                      .metadata = proto::metadata(field)};
  request.message.message_id = proto::required_text(message, "messageId");
  if (request.message.parts.empty()) message.at("parts").fail("needs at least one part");
  if (request.message.role != Sender::user) message.at("role").fail("a client's message has ROLE_USER");
  return request;
}

ListRequest read_list_request(const Field& field) {
  ListRequest request{.context_id = proto::text(field, "contextId"),
                      .page_token = proto::text(field, "pageToken"),
                      .history_length = read_history_length(field),
                      .include_artifacts = proto::flag(field, "includeArtifacts")};
  if (const auto status = field.find("status")) request.state = read_state(*status);
  if (request.state == State::unspecified) request.state.reset();
  if (const auto time = proto::find(field, "statusTimestampAfter")) request.changed_since = time->timestamp();
  if (const auto size = proto::find(field, "pageSize"))
    request.page_size = static_cast<std::size_t>(size->integer(1, 100));
  return request;
}

}  // namespace trimus::a2a
