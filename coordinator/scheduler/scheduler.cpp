// The part of Scheduler that keeps sessions and leases.
#include "coordinator/scheduler/scheduler.h"

#include <algorithm>

#include "coordinator/model/refusals.h"
#include "shared/log/log.h"
#include "shared/log/log_subject.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kRememberedSessions = 8;
constexpr std::chrono::hours kConflictMemory{24};

}  // namespace

bool Scheduler::Host::is_online(Deadline now) const {
  return heartbeat != nullptr ? !heartbeat->poll_->client_is_gone() : now < online_until;
}

void Scheduler::Host::wake_heartbeat() const {
  if (heartbeat != nullptr) heartbeat->poll_->wake();
}

void Scheduler::policy_changed(const CompanyId& company, std::uint64_t version) {
  const std::lock_guard lock(mutex_);
  policy_versions_[company] = version;
  for (const auto& [id, host] : hosts_) {
    if (host.identity.companies.contains(company)) host.wake_heartbeat();
  }
}

void Scheduler::run_started(const Task& task, const Run& run, Deadline now, const std::string& source) {
  const std::lock_guard lock(mutex_);
  if (!source.empty()) warm_hosts_.note(source, run.worker);
  const auto open = offers_.find(task.id);
  const Allotment allotment =
      open != offers_.end() ? open->second.allotment : Allotment::of(parse_requirements(task.requirements));
  // In one step with the end of its offer, so that no claim finds its place or its allotment uncounted.
  deadlines_.remove(task.id);
  unqueue(QueuedTask::of(task));
  // At a start, a dispatcher's host is enrolled only after its runs have been loaded.
  if (!hosts_.contains(run.worker))
    hosts_.emplace(run.worker, Host{.identity = {run.worker, run.worker_name}});
  Host& host = known_host(run.worker);
  host.runs.try_emplace(run.id, ActiveRun{.company = task.company,
                                          .task = task.id,
                                          .lease = {now, task.may_run_again()},
                                          .cancel_requested = task.cancel_requested,
                                          .allotment = allotment,
                                          .agent = task.agent});
  shares_.take(task.company);
  release_capped_holds();
  withdraw_excess(host, QueuedTask::of(task), now);
  settle(now);
}

void Scheduler::cancel_requested(const Run& run) {
  const std::lock_guard lock(mutex_);
  Host& host = known_host(run.worker);
  ActiveRun& active = host.runs.at(run.id);
  active.cancel_requested = true;
  active.lease.replaceable = false;
  host.wake_heartbeat();
}

void Scheduler::run_ended(const Run& run, Deadline now) {
  const std::lock_guard lock(mutex_);
  Host& host = known_host(run.worker);
  const Allotment allotment = host.runs.at(run.id).allotment;
  host.runs.erase(run.id);
  unreachable_.erase(run.task);
  if (run.is_fenced()) {
    host.fenced.insert(run.id);
    if (!allotment.is_empty()) host.fenced_allotments.emplace(run.id, allotment);
    host.wake_heartbeat();
  }
  if (shares_.is_at_cap(run.company)) unsettled_ = true;
  shares_.give_back(run.company);
  if (!allotment.is_empty() || host.kind() == HostKind::lambda) match(host, now);
  settle(now);
}

void Scheduler::fenced_run_found(const Task& task, const Run& run) {
  const Allotment allotment = Allotment::of(parse_requirements(task.requirements));
  const std::lock_guard lock(mutex_);
  if (Host* host = find_host(run.worker); host != nullptr && !allotment.is_empty())
    host->fenced_allotments.emplace(run.id, allotment);
}

void Scheduler::fenced_run_reported(const Run& run, Deadline now) {
  const std::lock_guard lock(mutex_);
  Host* host = find_host(run.worker);
  if (host != nullptr && host->fenced_allotments.erase(run.id) > 0) reconsider(*host, now);
}

void Scheduler::open_session(const WorkerId& worker, const SessionId& session, const HostProfile& profile,
                             Deadline now) {
  const std::lock_guard lock(mutex_);
  Host& host = known_host(worker);
  if (std::ranges::count(host.replaced_sessions, session) > 0) throw session_replaced();
  if (host.kind() == HostKind::worker && host.session != session)
    log::info("worker {} is connected", host.identity.name);
  begin_session(host, session, profile, now);
}

void Scheduler::begin_session(Host& host, const SessionId& session, const HostProfile& profile,
                              Deadline now) {
  if (host.kind() == HostKind::worker) {
    host.profile = profile;
  } else {
    host.profile->slots = profile.slots;
  }
  host.make.reset();
  mark_seen(host, now);
  if (host.session == session) return reconsider(host, now);

  if (host.session) host.replaced_sessions.push_back(*host.session);
  if (host.replaced_sessions.size() > kRememberedSessions) host.replaced_sessions.pop_front();
  host.session = session;
  host.room = {};
  release_heartbeat(host);
  release_claim(host);
  release_holds([&](const Hold& hold) { return hold.host == &host; });
  withdraw_offers([&](const OpenOffer& open) { return open.host == &host; }, now);
}

void Scheduler::require_session(const WorkerId& worker, const SessionId& session) {
  const std::lock_guard lock(mutex_);
  host_in_session(worker, session);
}

std::vector<RunId> Scheduler::renew(const WorkerId& worker, const SessionId& session,
                                    const protocol::Heartbeat& heartbeat, Deadline now) {
  const std::lock_guard lock(mutex_);
  Host& host = host_in_session(worker, session);
  renew_leases(host, heartbeat.runs, now);
  std::vector<RunId> without_lease;
  for (const RunId& run : heartbeat.runs) {
    if (!host.runs.contains(run) && !heartbeat.stopping.contains(run)) without_lease.push_back(run);
  }
  return without_lease;
}

std::set<RunId> Scheduler::known_among(const WorkerId& worker, std::set<RunId> runs) {
  const std::lock_guard lock(mutex_);
  const Host& host = known_host(worker);
  std::erase_if(runs, [&](const RunId& run) {
    return !host.runs.contains(run) && !host.fenced_allotments.contains(run);
  });
  return runs;
}

void Scheduler::renew_leases(Host& host, const std::set<RunId>& runs, Deadline now) {
  mark_seen(host, now);
  for (auto& [id, run] : host.runs) {
    if (!runs.contains(id)) continue;
    run.lease.renewed_at = now;
    unreachable_.erase(run.task);
  }
  const auto is_gone = [&](const auto& fenced) { return !runs.contains(fenced.first); };
  if (std::erase_if(host.fenced_allotments, is_gone) > 0) reconsider(host, now);
}

std::vector<Scheduler::ExpiredRun> Scheduler::review_leases(Deadline listening_since, Deadline now) {
  const std::lock_guard lock(mutex_);
  std::vector<ExpiredRun> expired;
  for (const auto& [worker, host] : hosts_) {
    for (const auto& [id, run] : host.runs) {
      const LeaseState state = run.lease.state(terms_, listening_since, now);
      if (state == LeaseState::expired) expired.push_back({run.company, id, run.lease.replaceable});
      if (state == LeaseState::unreachable && unreachable_.insert(run.task).second) {
        const log::About about({run.company, run.task, id});
        log::warn("task {} is unreachable: worker {} has not renewed its lease", run.task.str(),
                  host.identity.name);
      }
    }
  }
  return expired;
}

bool Scheduler::knows(const WorkerId& worker) {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(worker);
  return host != hosts_.end() && !host->second.identity.companies.empty();
}

bool Scheduler::is_unreachable(const TaskId& task) {
  const std::lock_guard lock(mutex_);
  return unreachable_.contains(task);
}

HostKind Scheduler::kind_of(const WorkerId& host) {
  const std::lock_guard lock(mutex_);
  const auto found = hosts_.find(host);
  return found == hosts_.end() ? HostKind::worker : found->second.kind();
}

std::vector<std::string> Scheduler::peer_names(const CompanyId& company) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [id, host] : hosts_) {
    if (host.kind() == HostKind::peer && !host.revoked && host.identity.companies.contains(company))
      names.push_back(host.profile->peer.value());
  }
  std::ranges::sort(names);
  return names;
}

Scheduler::Presence Scheduler::presence(const WorkerId& worker, Deadline now) {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(worker);
  if (host == hosts_.end()) return {};  // A reader can see a commit just before its hooks have run.
  Presence presence{.online = host->second.is_online(now), .last_seen_at = host->second.last_seen_at};
  if (const auto& conflict = host->second.conflict; conflict && wall_now() < conflict->at + kConflictMemory)
    presence.conflict = conflict;
  for (const auto& [id, run] : host->second.runs) {
    ++presence.running[run.company];
    presence.gpus_in_use[run.company] += run.allotment.gpus;
  }
  presence.ignored_tags = ignored_tags(host->second);
  return presence;
}

void Scheduler::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (auto& [id, host] : hosts_) {
    release_claim(host);
    host.wake_heartbeat();
  }
}

Scheduler::Host& Scheduler::host_in_session(const WorkerId& worker, const SessionId& session) {
  if (closed_) throw stopping();
  // One that has just joined at another coordinator may not be known yet.
  if (Host* host = find_host(worker)) {
    if (host->revoked) throw worker_revoked();
    if (host->session == session) return *host;
    if (std::ranges::count(host->replaced_sessions, session) > 0) throw session_replaced();
  }
  throw http::Error(409, protocol::code::kHelloRequired,
                    "this session has not said hello to this coordinator");
}

Scheduler::Host* Scheduler::find_host(const WorkerId& worker) {
  const auto found = hosts_.find(worker);
  return found == hosts_.end() ? nullptr : &changing(found->second);
}

Scheduler::Host& Scheduler::known_host(const WorkerId& worker) { return changing(hosts_.at(worker)); }

void Scheduler::release_heartbeat(Host& host) {
  host.wake_heartbeat();
  host.heartbeat = nullptr;
}

void Scheduler::mark_seen(Host& host, Deadline now) const {
  host.online_until = now + terms_.lease;
  host.last_seen_at = wall_now();
  host.identity_holder.hear_holder(now);
}

}  // namespace trimus::coordinator
