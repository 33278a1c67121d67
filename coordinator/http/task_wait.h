#pragma once

#include "coordinator/http/server/server.h"
#include "coordinator/tasks/watchers.h"

namespace trimus::coordinator {

// Answers with what `look` gives, now or after a change of the task. It is told when it may wait no longer.
// It outlives the call, and so must not refer to that.
inline http::Response wait_for_task(Watchers& watchers, const TaskId& task, Deadline until,
                                    std::function<std::optional<http::Response>(bool must_answer)> look) {
  const auto watch = std::make_shared<Watchers::Watch>(watchers, task, until);
  return http::park(watch->poll(), [watch, look = std::move(look)] {
    // A server that stops also hangs up on its polls, whose clients should go to another.
    if (watch->poll()->client_is_gone()) watch->require_open();
    std::optional<http::Response> response = look(watch->poll()->is_over());
    if (!response) watch->require_open();
    return response;
  });
}

}  // namespace trimus::coordinator
