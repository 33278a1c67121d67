// The part of Lifecycle that ends tasks which have waited too long to start.
#include <fmt/core.h>

#include "coordinator/tasks/lifecycle.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kTasksInOneWrite = 500;

Outcome waited_too_long(const Task& task, const std::optional<std::string>& why) {
  const std::string message = fmt::format("it did not start within {} (queue_timeout_seconds): {}",
                                          format_duration(task.queue_timeout.value()),
                                          why.value_or("no worker that could run it took it in time"));
  return {.state = State::timed_out, .failure = Failure{reason::kQueueTimeout, message}};
}

}  // namespace

void Lifecycle::expire_queued_tasks(Deadline now) {
  const std::vector<WaitingAttempt> overdue = scheduler_.overdue_tasks(now, kTasksInOneWrite);
  if (overdue.empty()) return;
  store_.write([&](Transaction& db) {
    // Tasks of one kind wait for one reason, and finding it looks at the whole fleet.
    std::map<std::pair<CompanyId, std::string>, std::optional<std::string>> reasons;
    for (const WaitingAttempt& waiting : overdue) {
      auto task = find_task(db, waiting.company, waiting.task);
      // A confirm or a cancel got in first.
      if (!task || task->status.state != State::queued || task->attempts + 1 != waiting.attempt) continue;
      std::optional<std::string>& why = reasons[{task->company, task->requirements}];
      if (!why) why = scheduler_.waiting_reason(*task, now);
      task->status = Status::ended(waited_too_long(*task, why), wall_now());
      update_task(db, *task);
      event_bus_.publish(db, events::TaskEndedInQueue{std::move(*task)}, now);
    }
  });
}

}  // namespace trimus::coordinator
