// The part of Scheduler that says whether a host may be offered a task, and explains a wait by the same
// rules.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "coordinator/scheduler/scheduler.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kMostCountedAhead = 10'000;

// Only the requirements of a `lambda` task name one.
std::string agent_of(const QueuedTask& task) { return parse_json(task.requirements).value("agent", ""); }

}  // namespace

void Scheduler::worker_enrolled(const Worker& worker, Deadline now) {
  const std::lock_guard lock(mutex_);
  const WorkerIdentity& identity = worker.identity;
  hosts_.try_emplace(identity.id, Host{.identity = identity, .last_seen_at = worker.last_seen_at});
  Host& host = known_host(identity.id);
  host.make.reset();
  host.identity = identity;
  // Once a hello has come, memory is ahead of what the caller read.
  if (!host.profile) {
    host.profile = worker.profile;
    host.identity_holder = {worker.boot_id, now};
  }
  if (worker.profile && worker.profile->kind != HostKind::worker) {
    const int slots = host.session ? host.profile->slots : worker.profile->slots;
    host.profile = worker.profile;
    host.profile->slots = slots;
  }
  host.granted_tags = worker.granted_tags;
  host.drained = worker.draining;
  host.revoked = worker.revoked_at.has_value();
  reconsider(host, now);
}

// The Host stays, since a held request may still refer to it. Serving nobody, it appears nowhere.
void Scheduler::worker_removed(const WorkerId& worker, Deadline now) {
  const std::lock_guard lock(mutex_);
  Host& host = known_host(worker);
  host.identity.companies.clear();
  host.make.reset();
  reconsider(host, now);
}

void Scheduler::tags_protected(const ProtectedTags& names, Deadline now) {
  const std::lock_guard lock(mutex_);
  protected_tags_ = names;
  for (const auto& [description, known] : makes_) {
    if (const auto make = known.lock()) make->sieve = {};
  }
  for (auto& [id, host] : hosts_) reconsider(changing(host), now);
}

void Scheduler::share_changed(const CompanyId& company, const Share& share, Deadline now) {
  const std::lock_guard lock(mutex_);
  shares_.set(company, share);
  release_capped_holds();
  unsettled_ = true;
  // Offers that a lower cap has no room for must not become runs. Those that it has room for are made again.
  withdraw_offers(
      [&](const OpenOffer& open) { return open.task.company == company && shares_.is_at_cap(company); }, now);
}

TagGrants Scheduler::grants_of(const Host& host, const CompanyId& company) const {
  const auto names = protected_tags_.find(company);
  if (names == protected_tags_.end()) return {host.granted_tags, TagGrants::none().protected_names};
  return {host.granted_tags, names->second};
}

std::map<CompanyId, TagSet> Scheduler::ignored_tags(const Host& host) const {
  std::map<CompanyId, TagSet> ignored;
  if (!host.profile) return ignored;
  TagSet own = host.profile->tags;
  own.insert(host.profile->detected_tags.begin(), host.profile->detected_tags.end());
  for (const CompanyId& company : host.identity.companies) {
    const TagGrants grants = grants_of(host, company);
    for (const std::string& tag : own) {
      if (grants.protected_names.contains(std::string(tag_name(tag))) && !grants.granted.contains(tag))
        ignored[company].insert(tag);
    }
  }
  return ignored;
}

bool Scheduler::is_suited(const Host& host, const CompanyId& company, const Requirements& needs) const {
  const WorkerIdentity& worker = host.identity;
  return !host.revoked && host.profile && worker.companies.contains(company) &&
         needs.worker.value_or(worker.id) == worker.id &&
         fits(*host.profile, company, needs, grants_of(host, company));
}

bool Scheduler::is_agent_at_limit(const Host& host, const QueuedTask& task) const {
  if (host.kind() != HostKind::lambda) return false;
  const std::string agent = agent_of(task);
  const auto running = std::ranges::count_if(
      host.runs, [&](const auto& run) { return run.second.agent.value_or("") == agent; });
  const auto offered = std::ranges::count_if(offers_, [&](const auto& open) {
    return open.second.host == &host && agent_of(open.second.task) == agent;
  });
  return running + offered >= host.profile->slots / kBusyLambdaAgents;
}

std::vector<Obstacle> Scheduler::closures(const Host& host) {
  std::vector<Obstacle> found;
  if (host.drained) {
    found.push_back({"drain", fmt::format("is drained until `trimus worker resume {}`", host.identity.name)});
  }
  if (!host.profile) return found;
  if (host.profile->draining) found.push_back({"stopping", "was told to stop, and only finishes its runs"});
  if (host.profile->paused) {
    found.push_back(host.kind() == HostKind::worker
                        ? Obstacle{"paused", "has paused itself: " + *host.profile->paused}
                        : Obstacle{"unreachable", "cannot be reached: " + *host.profile->paused});
  }
  return found;
}

std::vector<Obstacle> Scheduler::lasting_obstacles(const Host& host, const CompanyId& company,
                                                   const Requirements& needs) const {
  if (host.revoked) return {{"revoked", "was revoked"}};
  if (needs.worker.value_or(host.identity.id) != host.identity.id)
    return {{"conversation", "does not hold the conversation"}};
  if (!host.profile) return {};
  return obstacles(*host.profile, company, needs, grants_of(host, company));
}

// It gives no counts, which would tell how much of a shared host the other companies use.
std::vector<Obstacle> Scheduler::passing_obstacles(const Host& host, const QueuedTask& task,
                                                   const Requirements& needs) const {
  std::vector<Obstacle> found;
  if (shares_.is_at_cap(task.company)) {
    found.push_back({"cap", fmt::format("may start nothing while the company is at its cap (max_running {})",
                                        shares_.cap(task.company).value())});
  }
  if (host.is_full() || is_agent_at_limit(host, task))
    found.push_back({"slot", host.kind() == HostKind::lambda ? "has no free slot (limits.lambda_calls)"
                                                             : "has no free slot"});
  const Allotment wanted = Allotment::of(needs);
  if (wanted.is_empty()) return found;
  const Allotment free = free_on(host);
  const Allotment open = open_to(host, task);
  const Hold* hold = hold_on(host);
  const bool is_held_for_it = hold != nullptr && hold->head.task.id == task.id;
  if (!wanted.has_gpus_in(free)) {
    found.push_back(
        {"gpu_busy", std::string(needs.gpus == 1 ? "has no free GPU" : "has too few free GPUs") +
                         (is_held_for_it ? ", and is keeping each that comes free for this task" : "")});
  } else if (!wanted.has_gpus_in(open)) {
    found.push_back({"gpu_held", "is keeping its free GPUs for a larger task"});
  }
  if (!wanted.has_memory_in(free)) {
    found.push_back(
        {"memory_busy", std::string("has promised too much of its memory to other runs") +
                            (is_held_for_it ? ", and is keeping what comes free for this task" : "")});
  } else if (!wanted.has_memory_in(open)) {
    found.push_back({"memory_held", "is keeping its free memory for a larger task"});
  }
  return found;
}

WorkerVerdict Scheduler::verdict_on(const Host& host, const QueuedTask& task, const Requirements& needs,
                                    Deadline now) const {
  WorkerVerdict verdict{.id = host.identity.id,
                        .name = host.identity.name,
                        .online = !host.revoked && host.profile && host.is_online(now),
                        .lasting = lasting_obstacles(host, task.company, needs)};
  if (host.revoked) return verdict;
  if (verdict.online) {
    verdict.closures = closures(host);
    if (verdict.lasting.empty()) verdict.busy = passing_obstacles(host, task, needs);
    return verdict;
  }
  // What it last said of pausing or stopping is stale, but a drain outlasts its return.
  verdict.closures.push_back(
      {"offline", host.profile ? "is offline" : "has joined, but has never connected"});
  for (Obstacle& closure : closures(host)) {
    if (closure.kind == "drain") verdict.closures.push_back(std::move(closure));
  }
  return verdict;
}

Explanation Scheduler::explanation_of(const QueuedTask& task, const Requirements& needs,
                                      std::size_t from_each_group, Deadline now) {
  Explanation explanation{.company = task.company, .tied_to = needs.worker};
  if (shares_.is_at_cap(task.company)) explanation.reached_cap = shares_.cap(task.company);
  if (const auto open = offers_.find(task.id); open != offers_.end()) {
    explanation.offered_to = open->second.host->identity.name;
    return explanation;
  }
  if (needs.peer) explanation.only_host = "the peer " + *needs.peer;
  if (needs.adapter == Adapter::lambda) explanation.only_host = "the company's lambda dispatcher";
  explanation.needs_peer = needs.needs_peer;
  const HostProfile unheard;
  const auto bears_on_it = [&](const Host& host) {
    return host.identity.companies.contains(task.company) &&
           concerns(host.profile ? *host.profile : unheard, needs);
  };
  for (const auto& [standing, group] : groups(now)) {
    if (!bears_on_it(group.any())) continue;
    std::size_t left = group.by_name.size();
    for (const auto& [name, host] :
         std::views::take(group.by_name, static_cast<std::ptrdiff_t>(std::min(left, from_each_group)))) {
      if (host->identity.id != needs.worker)
        explanation.workers.push_back(verdict_on(*host, task, needs, now));
      --left;
    }
    // The summary of a reply speaks only of the host that it waits for.
    if (!needs.worker) explanation.workers.back().more_alike = left;
  }
  if (const auto holder = needs.worker ? hosts_.find(*needs.worker) : hosts_.end();
      holder != hosts_.end() && bears_on_it(holder->second))
    explanation.workers.push_back(verdict_on(holder->second, task, needs, now));
  sort_nearest_first(explanation.workers);
  return explanation;
}

Explanation Scheduler::explain(const Task& task, Deadline now) {
  const QueuedTask queued = QueuedTask::of(task);
  const Requirements needs = parse_requirements(task.requirements);
  const std::lock_guard lock(mutex_);
  Explanation explanation = explanation_of(queued, needs, SIZE_MAX, now);
  explanation.ahead = queues_.count_ahead(queued, kMostCountedAhead);
  return explanation;
}

std::optional<std::string> Scheduler::waiting_reason(const Task& task, Deadline now) {
  const QueuedTask queued = QueuedTask::of(task);
  const std::lock_guard lock(mutex_);
  if (offers_.contains(task.id)) return std::nullopt;
  const Requirements* known = queues_.needs_of(queued);
  const Requirements needs = known != nullptr ? *known : parse_requirements(task.requirements);
  return summarise(explanation_of(queued, needs, kNamedInSummary, now));
}

}  // namespace trimus::coordinator
