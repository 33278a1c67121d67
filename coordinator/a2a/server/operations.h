#pragma once

#include <memory>
#include <optional>
#include <string>

#include "coordinator/a2a/wire/agent_card.h"
#include "coordinator/a2a/wire/errors.h"
#include "coordinator/a2a/wire/objects.h"
#include "coordinator/a2a/wire/requests.h"

namespace trimus::a2a {

// Who is behind a request. See caller.h.
struct Caller;

// What happens to one task, for one subscriber. It is pulled, so a slow subscriber delays nobody, and it
// must queue nothing. It may outlive the Caller that it was made for. One thread uses it.
class EventStream {
 public:
  virtual ~EventStream() = default;

  // First the Task as it stands, at once. Then updates, with artifacts before the status that they belong
  // to. Gives nothing if `deadline` comes first. Not to be called after a terminal status. Throws the 503
  // of `stopping()` at shutdown.
  virtual std::optional<StreamEvent> next(Deadline deadline) = 0;
};

// What every binding offers. Any thread may call it. Refusals are Error, InvalidInput (bad params), or
// http::Error for what A2A has no name for (401, 403, 429, 503). Another caller's task is task_not_found.
// Tasks come with all their history and artifacts: the bindings cut those to what was asked for, and build
// blocking and streaming sends, and SubscribeToTask, from `send` and `watch`.
class Operations {
 public:
  virtual ~Operations() = default;

  // For anybody.
  virtual AgentCard public_card() = 0;
  virtual AgentCard extended_card(const Caller& caller) = 0;

  // Throws a 401 or 403 if the credential has since been revoked or has expired. A call that waits asks
  // about once a second, and before it passes an event on.
  virtual void confirm(const Caller& caller) = 0;

  // Starts or resumes a task, and never waits for it.
  virtual Task send(const Caller& caller, const SendRequest& request) = 0;
  // Also of a task that has ended.
  virtual std::unique_ptr<EventStream> watch(const Caller& caller, const std::string& task_id) = 0;
  virtual Task get(const Caller& caller, const std::string& task_id) = 0;
  // Need not load artifacts unless they are asked for.
  virtual TaskPage list(const Caller& caller, const ListRequest& request) = 0;
  virtual Task cancel(const Caller& caller, const std::string& task_id) = 0;
};

}  // namespace trimus::a2a
