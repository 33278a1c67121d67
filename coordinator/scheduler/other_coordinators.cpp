// The part of Scheduler that follows what hosts do at other coordinators, so that a host may call any.
#include <algorithm>

#include "coordinator/scheduler/scheduler.h"

namespace trimus::coordinator {

void Scheduler::apply(const events::SessionOpened& event, Deadline now) {
  const auto& [worker, session, boot_id, profile] = event;
  const std::lock_guard lock(mutex_);
  Host& host = known_host(worker);
  if (host.session && host.session != session && host.identity_holder.boot_id() != boot_id)
    host.ousted = OustedSession{*host.session, host.identity_holder.boot_id()};
  host.identity_holder.grant(boot_id, now);
  std::erase(host.replaced_sessions, session);
  begin_session(host, session, profile, now);
}

void Scheduler::apply(const events::Renewed& event, Deadline now) {
  const auto& [worker, session, runs] = event;
  const std::lock_guard lock(mutex_);
  Host* host = find_host(worker);  // A dispatcher's may not be enrolled here yet.
  if (host == nullptr || host->revoked || std::ranges::count(host->replaced_sessions, session) > 0) return;
  // Its hello came before this coordinator did, and the store has its profile and its boot id.
  if (!host->session && host->profile) host->session = session;
  renew_leases(*host, runs, now);
  host->fenced.clear();
  release_heartbeat(*host);
}

void Scheduler::apply(const events::RoomStated& event, Deadline now) {
  const std::lock_guard lock(mutex_);
  Host* host = find_host(event.host);
  if (host == nullptr || host->session != event.session || !set_room(*host, {event.slots, event.number}))
    return;
  match(*host, now);
  settle(now);
}

void Scheduler::apply(const events::Offered& event, Deadline now) {
  const auto& [worker, task] = event;
  const Allotment allotment = Allotment::of(parse_requirements(task.requirements));
  const std::lock_guard lock(mutex_);
  Host* host = find_host(worker);
  // An earlier write of the same commit may have taken it from the queue.
  const auto open = offers_.find(task.id);
  const bool is_queued =
      open != offers_.end() ? open->second.task.attempt == task.attempt : queues_.contains(task);
  if (host == nullptr || !is_queued) return;
  open_offer(*host, task, allotment, now).is_firm = true;
  withdraw_excess(*host, task, now);
  reconsider(*host, now);
}

void Scheduler::apply(const events::WentOffline& event, Deadline /*now*/) {
  const std::lock_guard lock(mutex_);
  if (Host* host = find_host(event.host)) host->online_until = Deadline::min();
}

void Scheduler::apply(const events::CopyRefused& event, Deadline /*now*/) {
  const std::lock_guard lock(mutex_);
  Host& host = known_host(event.host);
  host.identity_holder.note_loser(event.boot_id);
  host.conflict = IdentityConflict{wall_now(), event.address};
}

void Scheduler::apply(const events::Prompted& event, Deadline /*now*/) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, host] : hosts_) {
    if (event.host.value_or(id) == id) release_heartbeat(changing(host));
  }
}

// Each Host stays, since a held request may still refer to it.
void Scheduler::forget() {
  const std::lock_guard lock(mutex_);
  for (auto& [id, host] : hosts_) {
    changing(host).make.reset();
    release_claim(host);
    release_heartbeat(host);
    host.runs.clear();
    host.fenced_allotments.clear();
    if (host.kind() != HostKind::worker) continue;
    host.session.reset();
    host.room = {};
    host.profile.reset();
  }
  unreachable_.clear();
  queues_.clear();
  offers_.clear();
  holds_.clear();
  shares_ = {};
  deadlines_ = {};
}

}  // namespace trimus::coordinator
