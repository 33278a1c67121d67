#include "coordinator/a2a/wire/objects.h"

#include <algorithm>
#include <array>
#include <span>

#include "coordinator/a2a/wire/proto_json.h"
#include "shared/json/json_of.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::a2a {
namespace {

using proto::put;

// Each name is at its number.
constexpr std::array<std::string_view, 3> kRoles{"ROLE_UNSPECIFIED", "ROLE_USER", "ROLE_AGENT"};
constexpr std::array<std::string_view, 9> kStates{
    "TASK_STATE_UNSPECIFIED",    "TASK_STATE_SUBMITTED", "TASK_STATE_WORKING",
    "TASK_STATE_COMPLETED",      "TASK_STATE_FAILED",    "TASK_STATE_CANCELED",
    "TASK_STATE_INPUT_REQUIRED", "TASK_STATE_REJECTED",  "TASK_STATE_AUTH_REQUIRED"};

std::size_t read_enum(const Field& field, std::span<const std::string_view> names) {
  const std::string word = field.scalar_text();
  for (std::size_t number = 0; number < names.size(); ++number) {
    if (word == names[number] || word == std::to_string(number)) return number;
  }
  field.fail("unknown value " + quote(word) + "; " + suggest(word, {names.begin() + 1, names.end()}));
}

template <class Item>
Json encode_all(const std::vector<Item>& items) {
  return json_array(items, [](const Item& item) { return encode(item); });
}

Json encode_status(const Status& status) {
  Json json{{"state", to_string(status.state)}};
  if (status.message) json["message"] = encode(*status.message);
  if (status.timestamp) json["timestamp"] = format_timestamp(*status.timestamp);
  return json;
}

struct EventEncoder {
  Json operator()(const Task& task) const { return {{"task", encode(task)}}; }
  Json operator()(const Message& message) const { return {{"message", encode(message)}}; }

  Json operator()(const StatusUpdate& update) const {
    Json json{{"taskId", update.task_id},
              {"contextId", update.context_id},
              {"status", encode_status(update.status)}};
    put(json, "metadata", update.metadata);
    return {{"statusUpdate", std::move(json)}};
  }

  Json operator()(const ArtifactUpdate& update) const {
    Json json{
        {"taskId", update.task_id}, {"contextId", update.context_id}, {"artifact", encode(update.artifact)}};
    put(json, "append", update.append);
    put(json, "lastChunk", update.last_chunk);
    return {{"artifactUpdate", std::move(json)}};
  }
};

Status read_status(const Field& field) {
  Status status;
  if (const auto state = field.find("state")) status.state = read_state(*state);
  if (const auto message = field.find("message")) status.message = read_message(*message);
  if (const auto time = field.find("timestamp")) status.timestamp = time->timestamp();
  return status;
}

}  // namespace

Part text_part(std::string text) { return {.kind = Part::Kind::text, .content = std::move(text)}; }

Part data_part(Json data) {
  Part part{.kind = Part::Kind::data};
  part.data = std::move(data);
  return part;
}

Part file_part(std::string filename, std::string media_type, std::string bytes) {
  return {.kind = Part::Kind::raw,
          .content = std::move(bytes),
          .media_type = std::move(media_type),
          .filename = std::move(filename)};
}

bool is_terminal(State state) {
  using enum State;
  return state == completed || state == failed || state == canceled || state == rejected;
}

bool is_interrupted(State state) { return state == State::input_required || state == State::auth_required; }

std::string to_string(State state) { return std::string(kStates.at(static_cast<std::size_t>(state))); }

State read_state(const Field& field) { return static_cast<State>(read_enum(field, kStates)); }

const Status* status_of(const StreamEvent& event) {
  if (const auto* task = std::get_if<Task>(&event)) return &task->status;
  if (const auto* update = std::get_if<StatusUpdate>(&event)) return &update->status;
  return nullptr;
}

Json encode(const Part& part) {
  constexpr std::array kKeys{"text", "raw", "url", "data"};  // In the order of Part::Kind.
  Json json;
  Json& content = json[kKeys.at(static_cast<std::size_t>(part.kind))];
  content = part.kind == Part::Kind::raw ? to_base64(part.content) : part.content;
  if (part.kind == Part::Kind::data) content = part.data;
  put(json, "mediaType", part.media_type);
  put(json, "filename", part.filename);
  put(json, "metadata", part.metadata);
  return json;
}

Json encode(const Message& message) {
  Json json{{"messageId", message.message_id},
            {"role", kRoles.at(static_cast<std::size_t>(message.role))},
            {"parts", encode_all(message.parts)}};
  put(json, "taskId", message.task_id);
  put(json, "contextId", message.context_id);
  put(json, "referenceTaskIds", message.reference_task_ids);
  put(json, "metadata", message.metadata);
  return json;
}

Json encode(const Artifact& artifact) {
  Json json{{"artifactId", artifact.artifact_id}, {"parts", encode_all(artifact.parts)}};
  put(json, "name", artifact.name);
  put(json, "metadata", artifact.metadata);
  return json;
}

Json encode(const Task& task) {
  Json json{{"id", task.id}, {"status", encode_status(task.status)}};
  put(json, "contextId", task.context_id);
  put(json, "artifacts", encode_all(task.artifacts));
  put(json, "history", encode_all(task.history));
  put(json, "metadata", task.metadata);
  return json;
}

Json encode_event(const StreamEvent& event) { return std::visit(EventEncoder(), event); }

Part read_part(const Field& field) {
  const auto text = field.find("text");
  const auto raw = field.find("raw");
  const auto url = field.find("url");
  const std::array<bool, 4> present{text.has_value(), raw.has_value(), url.has_value(),
                                    field.find("data").has_value()};
  const auto count = std::ranges::count(present, true);
  // A null is data only where it cannot stand for an absent field.
  if (count > 1 || (count == 0 && !field.json().contains("data")))
    field.fail("a part has exactly one of text, raw, url and data");

  Part part;
  if (text) {
    part.content = text->text();
  } else if (raw) {
    part = {.kind = Part::Kind::raw, .content = proto::bytes(*raw)};
  } else if (url) {
    part = {.kind = Part::Kind::url, .content = url->text()};
  } else {
    part = data_part(field.json().at("data"));
  }
  part.media_type = proto::text(field, "mediaType");
  part.filename = proto::text(field, "filename");
  part.metadata = proto::metadata(field);
  return part;
}

Message read_message(const Field& field) {
  const Field role = field.at("role");
  const std::size_t sender = read_enum(role, kRoles);
  if (sender == 0) role.fail("must be ROLE_USER or ROLE_AGENT");
  return {.message_id = proto::text(field, "messageId"),
          .role = static_cast<Sender>(sender),
          .parts = proto::list(field, "parts", read_part),
          .task_id = proto::text(field, "taskId"),
          .context_id = proto::text(field, "contextId"),
          .reference_task_ids = proto::list(field, "referenceTaskIds", std::mem_fn(&Field::text)),
          .metadata = proto::metadata(field)};
}

Artifact read_artifact(const Field& field) {
  return {.artifact_id = proto::text(field, "artifactId"),
          .name = proto::text(field, "name"),
          .parts = proto::list(field, "parts", read_part),
          .metadata = proto::metadata(field)};
}

Task read_task(const Field& field) {
  return {.id = proto::required_text(field, "id"),
          .context_id = proto::text(field, "contextId"),
          .status = read_status(field.at("status")),
          .artifacts = proto::list(field, "artifacts", read_artifact),
          .history = proto::list(field, "history", read_message),
          .metadata = proto::metadata(field)};
}

StreamEvent read_event(const Field& field) {
  if (const auto task = field.find("task")) return read_task(*task);
  if (const auto message = field.find("message")) return read_message(*message);
  if (const auto update = proto::find(field, "statusUpdate")) {
    return StatusUpdate{.task_id = proto::text(*update, "taskId"),
                        .context_id = proto::text(*update, "contextId"),
                        .status = read_status(update->at("status")),
                        .metadata = proto::metadata(*update)};
  }
  if (const auto update = proto::find(field, "artifactUpdate")) {
    return ArtifactUpdate{.task_id = proto::text(*update, "taskId"),
                          .context_id = proto::text(*update, "contextId"),
                          .artifact = read_artifact(update->at("artifact")),
                          .append = proto::flag(*update, "append"),
                          .last_chunk = proto::flag(*update, "lastChunk")};
  }
  field.fail("expected one of task, message, statusUpdate and artifactUpdate");
}

}  // namespace trimus::a2a
