// Why a task is where it is.
#include <fmt/core.h>

#include "coordinator/api/common/parameters.h"
#include "coordinator/api/tasks/routes.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

Json verdict_view(const WorkerVerdict& worker) {
  Json obstacles = Json::array();
  for (const std::vector<Obstacle>* group : {&worker.lasting, &worker.closures, &worker.busy}) {
    for (const Obstacle& obstacle : *group)
      obstacles.push_back(
          {{"kind", obstacle.kind}, {"message", obstacle.phrase}, {"lasting", group == &worker.lasting}});
  }
  return {{"id", worker.id.str()},
          {"name", worker.name},
          {"online", worker.online},
          {"obstacles", std::move(obstacles)}};
}

void describe_queued(const Task& task, const Explanation& explanation, Json& view) {
  const std::string no_obstacle = explanation.offered_to
                                      ? "it is on offer to the worker " + *explanation.offered_to
                                      : "nothing keeps it from a worker; it starts when its turn comes";
  view["summary"] = summarise(explanation).value_or(no_obstacle);
  view["queued_at"] = format_timestamp(task.queued_at());
  if (task.queue_timeout) view["queue_deadline"] = format_timestamp(task.queued_at() + *task.queue_timeout);
  view["ahead"] = explanation.ahead;
  for (const WorkerVerdict& worker : explanation.workers) view["workers"].push_back(verdict_view(worker));
}

// Where its latest attempt is or was, after a space. Empty if none is to be named.
std::string place_of(const Task& task, const Services& services) {
  if (!task.worker_name) return "";
  if (task.adapter == Adapter::lambda) return " at its endpoint";
  const auto run = services.store.read([&](Snapshot& db) { return find_attempt(db, task, task.attempts); });
  const bool is_peer = run && services.scheduler.kind_of(run->worker) == HostKind::peer;
  return (is_peer ? " on the peer " : " on the worker ") + *task.worker_name;
}

std::string describe_running(const Task& task, const std::string& where, Scheduler& scheduler) {
  std::string words = fmt::format("attempt {} of {} is running{}", task.attempts, task.max_attempts, where);
  if (scheduler.is_unreachable(task.id)) {
    words += fmt::format(", which is unreachable; the task is lost once that worker has been silent for {}",
                         format_duration(scheduler.terms().lost_after));
  }
  if (task.cancel_requested) words += "; it is being cancelled, and ends when the worker has stopped it";
  return words;
}

std::string describe_ended(const Task& task, const std::string& where) {
  const Status& status = task.status;
  if (!status.failure) return fmt::format("it {}{}", to_string(status.state), where);
  return fmt::format("it ended{} ({}): {}", where, status.failure->reason, status.failure->message);
}

http::Response explain_task(Call& call) {
  const Task task = task_in_path(call);
  Scheduler& scheduler = call.services.scheduler;
  Json view{{"id", task.id.str()},       {"state", to_string(task.status.state)},
            {"attempts", task.attempts}, {"queued_at", nullptr},
            {"queue_deadline", nullptr}, {"ahead", nullptr},
            {"workers", Json::array()}};
  if (task.status.state == State::queued) {
    describe_queued(task, scheduler.explain(task, Clock::now()), view);
  } else {
    const std::string where = place_of(task, call.services);
    view["summary"] =
        has_ended(task.status.state) ? describe_ended(task, where) : describe_running(task, where, scheduler);
  }
  return http::json_response(view);
}

}  // namespace

std::vector<Route> explain_routes() {
  return {{"GET", kCompanyPath + "/tasks/:id/explain", Role::viewer, explain_task}};
}

}  // namespace trimus::coordinator
