// The part of Lifecycle that ends the replies whose conversations went with a worker or a peer.
#include "coordinator/store/replies.h"
#include "coordinator/store/workers.h"
#include "coordinator/tasks/lifecycle.h"

namespace trimus::coordinator {

void Lifecycle::end_stranded_replies(Transaction& db, const WorkerId& holder, Deadline now) {
  for (const Company& company : list_companies(db)) {
    for (Task& reply : list_queued_replies(db, company.id, holder)) end_stranded_reply(db, reply, now);
  }
}

// A peer that this coordinator dials has no row among the workers.
bool Lifecycle::is_removed(Snapshot& db, const WorkerId& holder) const {
  return !find_worker_key(db, holder) && !scheduler_.knows(holder);
}

void Lifecycle::end_stranded_reply(Transaction& db, Task& reply, Deadline now) {
  const Failure cause{reason::kConversationUnavailable,
                      "the worker or peer that held this conversation has been removed; start a new task"};
  reply.status = Status::ended({.state = State::failed, .failure = cause}, wall_now());
  update_task(db, reply);
  event_bus_.publish(db, events::TaskEndedInQueue{reply}, now);
}

}  // namespace trimus::coordinator
