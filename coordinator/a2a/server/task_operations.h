#pragma once

#include "coordinator/a2a/wire/requests.h"
#include "coordinator/http/call.h"

namespace trimus::coordinator {

// Gives first the Task as it stands, at once. Then updates, with artifacts before the status that they belong
// to. Gives nothing if `deadline` comes first. Not to be called after a terminal status. Throws the 503 of
// `stopping()` at shutdown.
using EventStream = std::function<std::optional<a2a::StreamEvent>(Deadline deadline)>;

// A2A's operations over ordinary tasks, for one caller. Any thread may call it. Refusals are a2a::Error,
// InvalidInput (bad params), or http::Error for what A2A has no name for (401, 403, 429, 503). Another
// caller's task is task_not_found. Tasks come with all their history and artifacts, which the bindings cut to
// what was asked for.
class TaskOperations {
 public:
  TaskOperations(const Services& services, Caller caller) : services_(services), caller_(std::move(caller)) {}

  // Throws a 401 or 403 if the credential has since been revoked or has expired.
  void confirm() const;
  // Makes the message a turn: of a new A2A task, or of the one that it answers. A repeated message makes
  // none. It never waits for the task.
  a2a::Task send(const a2a::SendRequest& request) const;
  a2a::Task get(const std::string& task_id) const;
  // Follows a task from turn to turn. It reads the store as it is pulled, so a slow subscriber delays nobody,
  // and it holds at most one page of a log, or one turn's artifacts.
  EventStream watch(const std::string& task_id) const;
  a2a::TaskPage list(const a2a::ListRequest& request) const;
  // Gives a run a few seconds to stop.
  a2a::Task cancel(const std::string& task_id) const;

 private:
  const Services& services_;
  const Caller caller_;
};

}  // namespace trimus::coordinator
