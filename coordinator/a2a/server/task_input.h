#pragma once

#include "coordinator/a2a/wire/requests.h"
#include "coordinator/http/call.h"
#include "shared/protocol/files.h"

// A caller's message, read as a request for a task. Refusals are a2a::Error or InvalidInput.
namespace trimus::coordinator {

struct TaskInput {
  bool from_trimus = false;
  std::optional<std::string> skill;
  std::vector<std::string> via;
  std::string prompt;
  std::map<std::string, const a2a::Part*> files;  // By path. It borrows them from the request.
  Json fields;                                    // The task's own, of the few that a caller may set.

  static TaskInput read(const a2a::SendRequest& request);
  // Whether it would put files into a workspace, or choose which to take out.
  bool moves_files() const;
};

// The same for two messages if the second is a repeat of the first.
std::string message_key(const a2a::Message& message, const TaskInput& input);

// As a task's history has it: a note stands for each part that is too large to send back on every call.
a2a::Message abridged(const a2a::Message& message);

// Stores the files as an upload of the company's, and gives its SHA-256.
std::string upload_files(const Services& services, const Caller& caller, const TaskInput& input);

}  // namespace trimus::coordinator
