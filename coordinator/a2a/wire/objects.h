#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "shared/json/field.h"
#include "shared/time/clock.h"

// The objects of A2A 1.0, for its server and its client alike. An empty string or list, or a null Json,
// means absent. `encode` writes only fields that the protocol has. The readers take all that ProtoJSON
// allows, ignore unknown fields, and throw InvalidInput.
namespace trimus::a2a {

struct Part {
  enum class Kind { text, raw, url, data };

  Kind kind = Kind::text;
  std::string content;  // The text, the decoded bytes or the URL.
  Json data;            // For Kind::data, where null is a value too.
  std::string media_type;
  std::string filename;
  Json metadata;
};

Part text_part(std::string text);
Part data_part(Json data);
Part file_part(std::string filename, std::string media_type, std::string bytes);

enum class Sender { user = 1, agent = 2 };

struct Message {
  std::string message_id;
  Sender role = Sender::user;
  std::vector<Part> parts;
  std::string task_id;
  std::string context_id;
  std::vector<std::string> reference_task_ids;
  Json metadata;
};

struct Artifact {
  std::string artifact_id;
  std::string name;
  std::vector<Part> parts;
  Json metadata;
};

// In the order of the protocol's numbers.
enum class State {
  unspecified,
  submitted,
  working,
  completed,
  failed,
  canceled,
  input_required,
  rejected,
  auth_required,
};

bool is_terminal(State state);
// It waits for input or for a credential.
bool is_interrupted(State state);
// TASK_STATE_WORKING, and so on.
std::string to_string(State state);
State read_state(const Field& field);

struct Status {
  State state = State::unspecified;
  std::optional<Message> message;
  std::optional<Timestamp> timestamp;
};

struct Task {
  std::string id;
  std::string context_id;
  Status status;
  std::vector<Artifact> artifacts;
  std::vector<Message> history;  // Oldest first.
  Json metadata;
};

struct StatusUpdate {
  std::string task_id;
  std::string context_id;
  Status status;
  Json metadata;
};

struct ArtifactUpdate {
  std::string task_id;
  std::string context_id;
  Artifact artifact;
  bool append = false;  // Never on an artifact's first chunk.
  bool last_chunk = false;
};

// A StreamResponse. The result of SendMessage is one of its first two.
using StreamEvent = std::variant<Task, Message, StatusUpdate, ArtifactUpdate>;

// Null for an event that tells of none.
const Status* status_of(const StreamEvent& event);

Json encode(const Part& part);
Json encode(const Message& message);
Json encode(const Artifact& artifact);
Json encode(const Task& task);
// Wrapped in its union key: {"task": ...}.
Json encode_event(const StreamEvent& event);

Part read_part(const Field& field);
Message read_message(const Field& field);
Artifact read_artifact(const Field& field);
Task read_task(const Field& field);
StreamEvent read_event(const Field& field);

}  // namespace trimus::a2a
