#pragma once

#include <functional>
#include <memory>

#include "coordinator/a2a/server/task_operations.h"
#include "coordinator/a2a/wire/errors.h"

namespace trimus::a2a {

// One caller's wait on one task, for as long as its credential holds. One thread uses it, and it may outlive
// the call.
class Subscription {
 public:
  enum class Until { ended, ended_or_interrupted };

  // Reads the task as it stands, so that a refusal comes before any stream begins.
  Subscription(const coordinator::Call& call, const std::string& task_id, Until until);

  // What the first `next` gives. Not to be used after that.
  Task& snapshot() { return std::get<Task>(first_.value()); }
  // Gives nothing if a second passes without an event. Throws as TaskOperations does.
  std::optional<StreamEvent> next();
  // The event last given was the final one.
  bool is_over() const { return is_over_; }

 private:
  const coordinator::TaskOperations operations_;
  const Until until_;
  const coordinator::EventStream next_event_;
  std::optional<StreamEvent> first_;
  bool is_over_ = false;
};

// How a binding spells what a stream carries.
struct Framing {
  std::function<Json(const StreamEvent& event, bool is_last)> event;
  std::function<Json(const Error& error)> error;
  bool names_errors = true;  // With `event: error`. In A2A 0.3 an error is an event like any other.
};

// Server-sent events, each made only when the one before has been written.
http::Response event_stream(std::shared_ptr<Subscription> subscription, Framing framing);

// A stream of one event.
http::Response single_event(const Json& value);

}  // namespace trimus::a2a
