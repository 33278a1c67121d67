#pragma once

#include <functional>
#include <memory>

#include "coordinator/a2a/server/operations.h"
#include "coordinator/http/caller.h"
#include "coordinator/http/server/server.h"

namespace trimus::a2a {

// One caller's wait on one task, for as long as its credential holds. One thread uses it.
class Subscription {
 public:
  enum class Until { ended, ended_or_interrupted };

  // Reads the task as it stands, so that a refusal comes before any stream begins.
  Subscription(std::shared_ptr<Operations> operations, Caller caller, const std::string& task_id,
               Until until);

  // What the first `next` gives. Not to be used after that.
  Task& snapshot() { return std::get<Task>(first_.value()); }
  // Gives nothing if a second passes without an event. Throws as Operations does.
  std::optional<StreamEvent> next();
  // The event last given was the final one.
  bool is_over() const { return is_over_; }

 private:
  const std::shared_ptr<Operations> operations_;
  const Caller caller_;
  const Until until_;
  const std::unique_ptr<EventStream> events_;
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
