// The part of Lifecycle that shuts out a token, a worker or a peer, and ends the work that rested on it.
#include <fmt/core.h>

#include "coordinator/model/refusals.h"
#include "coordinator/tasks/lifecycle.h"

namespace trimus::coordinator {

std::size_t Lifecycle::cancel_tasks_of(Transaction& db, const Token& token) {
  std::size_t count = 0;
  for (const Company& company : list_companies(db)) {
    if (!token.can_see(company.id)) continue;
    for (const TaskId& id : list_unfinished_tasks(db, company.id, token.id)) {
      Task task = find_task(db, company.id, id).value();
      if (task.cancel_requested) continue;
      request_cancel(db, task, "cancelled while queued, because the token that submitted it was revoked");
      ++count;
    }
  }
  return count;
}

bool Lifecycle::revoke_worker(Transaction& db, const WorkerId& worker, Deadline now) {
  if (!mark_revoked(db, worker, wall_now())) return false;
  // Before its tasks are queued again, so that none is offered back to it.
  event_bus_.publish(db, events::HostRevoked{worker}, now);
  give_up_runs(db, worker, now);
  return true;
}

void Lifecycle::give_up_runs(Transaction& db, const WorkerId& host, Deadline now) {
  const bool is_peer = scheduler_.kind_of(host) == HostKind::peer;
  for (const auto& [company, id] : list_runs_in_progress(db, host)) {
    Run run = find_run(db, company, id).value();
    const Failure cause =
        is_peer ? Failure{reason::kPeerRevoked,
                          fmt::format("the peer {} was revoked, and has not confirmed a cancel, so the task "
                                      "may still be running there",
                                      run.worker_name)}
                : Failure{reason::kWorkerRevoked, fmt::format("worker {} was revoked", run.worker_name)};
    end_run(db, run, {.state = State::lost, .failure = cause}, now);
    update_run(db, run);
  }
}

// The request was authenticated by a read, and the scheduler hears of a revocation only after its commit,
// which this write may share.
void Lifecycle::require_unrevoked(Snapshot& db, const WorkerId& worker) {
  const auto key = find_worker_key(db, worker);
  // A dispatcher's host has no key.
  if (key ? key->revoked : scheduler_.kind_of(worker) == HostKind::worker) throw worker_revoked();
}

void Lifecycle::end_stranded_replies(Transaction& db, const WorkerId& holder, Deadline now) {
  for (const Company& company : list_companies(db)) {
    for (const TaskId& id : list_queued_replies(db, company.id)) {
      Task reply = find_task(db, company.id, id).value();
      if (parse_requirements(reply.requirements).worker == holder) end_stranded_reply(db, reply, now);
    }
  }
}

// A peer that this coordinator dials has no row among the workers.
bool Lifecycle::is_removed(Snapshot& db, const WorkerId& holder) const {
  return !find_worker_key(db, holder) && !scheduler_.knows(holder);
}

void Lifecycle::end_stranded_reply(Transaction& db, Task& reply, Deadline now) {
  const Failure cause{reason::kConversationUnavailable,
                      "the worker or peer that held this conversation has been removed; start a new task"};
  end_in_queue(db, reply, State::failed, cause, now);
}

}  // namespace trimus::coordinator
