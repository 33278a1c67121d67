// The part of Scheduler that matches queued tasks with claims.
#include <algorithm>
#include <span>

#include "coordinator/scheduler/scheduler.h"

namespace trimus::coordinator {
namespace {

// Of each company, in one match. Weighing a hold looks at every group of hosts, and a queue can have many
// kinds.
constexpr int kMostWeighedForHold = 32;

}  // namespace

void Scheduler::task_queued(const Task& task, Deadline now, Clock::duration waited,
                            const std::string& source) {
  const std::lock_guard lock(mutex_);
  if (task.queue_timeout)
    deadlines_.add({task.company, task.id, task.attempts + 1}, now + *task.queue_timeout - waited);
  // Behind another of its kind, it gives no parked host anything new to do.
  const auto needs = queues_.add(QueuedTask::of(task));
  if (!needs || shares_.is_at_cap(task.company)) return;
  const Allotment wanted = Allotment::of(*needs);
  const auto is_able = [&](const Host& host) {
    const auto may_hold = [&] { return hold_on(host) == nullptr && wanted.could_starve_with(free_on(host)); };
    return (has_room(host, wanted) || may_hold()) && is_suited(host, task.company, *needs);
  };
  for (Host* host : warm_hosts_for(source)) {
    // It must not be held for a task that another could start now.
    if (has_room(*host, wanted) && !offers_.contains(task.id) && is_able(*host)) match(*host, now);
  }
  if (needs->worker) {
    if (Host* host = find_host(*needs->worker)) match(*host, now);
  } else {
    match_parked(is_able, [&] { return offers_.contains(task.id); }, now);
  }
  settle(now);
}

// A host that is offered nothing answers for the rest of its group.
void Scheduler::match_parked(const std::function<bool(const Host&)>& which,
                             const std::function<bool()>& is_done, Deadline now) {
  for (bool has_moved = true; has_moved && !is_done();) {
    has_moved = std::ranges::any_of(longest_parked(which, now), [&](Host* host) {
      const bool was_holding = hold_on(*host) != nullptr;
      match(*host, now);
      return host->parked == 0 || (!was_holding && hold_on(*host) != nullptr);
    });
  }
}

std::vector<Scheduler::Host*> Scheduler::warm_hosts_for(const std::string& source) {
  std::vector<Host*> parked;
  for (const WorkerId& id : warm_hosts_.find(source)) {
    if (Host* host = find_host(id); host != nullptr && host->parked != 0) parked.push_back(host);
  }
  std::ranges::stable_sort(parked, {}, [](const Host* host) { return host->runs.size(); });
  return parked;
}

void Scheduler::task_left_queue(const Task& task, Deadline now) {
  const std::lock_guard lock(mutex_);
  deadlines_.remove(task.id);
  if (unqueue(QueuedTask::of(task))) unsettled_ = true;
  settle(now);
}

bool Scheduler::bears_on_next_choice(const WorkerId& worker, const RunId& run) {
  const std::lock_guard lock(mutex_);
  const Host& host = hosts_.at(worker);
  const auto active = host.runs.find(run);
  return active == host.runs.end() || !active->second.allotment.is_empty() ||
         shares_.cap(active->second.company) || host.identity.companies.size() > 1;
}

std::optional<std::vector<QueuedTask>> Scheduler::fill_room(const WorkerId& worker, const SessionId& session,
                                                            protocol::Room room, Deadline now) {
  const std::lock_guard lock(mutex_);
  Host& host = host_in_session(worker, session);
  if (!set_room(host, {0, room.number})) return std::nullopt;
  mark_seen(host, now);
  std::vector<QueuedTask> tasks;
  for (const auto& [id, open] : offers_) {
    if (open.host == &host) tasks.push_back(open.task);
  }
  std::ranges::sort(tasks, {}, [](const QueuedTask& task) {
    return std::tuple(-task.priority, task.created_at, task.seq);
  });
  if (std::ssize(tasks) > room.slots) {
    const auto excess = std::span(tasks).subspan(static_cast<std::size_t>(room.slots));
    withdraw_offers(
        [&](const OpenOffer& open) { return std::ranges::count(excess, open.task.id, &QueuedTask::id) > 0; },
        now);
    tasks.erase(tasks.begin() + room.slots, tasks.end());
  }
  while (std::ssize(tasks) < room.slots && closures(host).empty()) {
    const auto head = choose_for(host, now);
    if (!head) break;
    tasks.push_back(open_offer(host, head->task, Allotment::of(head->needs), now).task);
  }
  for (const QueuedTask& task : tasks) offers_.at(task.id).is_firm = true;
  set_room(host, {room.slots - static_cast<int>(tasks.size()), room.number});
  settle(now);
  return tasks;
}

std::optional<QueuedTask> Scheduler::firm_up_offer(const WorkerId& worker, const SessionId& session,
                                                   const TaskId& task, Deadline now) {
  const std::lock_guard lock(mutex_);
  Host& host = host_in_session(worker, session);
  if (const auto open = offers_.find(task); open != offers_.end() && open->second.host == &host) {
    open->second.is_firm = true;
    return open->second.task;
  }
  const auto head = closures(host).empty() ? choose_for(host, now) : std::nullopt;
  if (head) open_offer(host, head->task, Allotment::of(head->needs), now).is_firm = true;
  settle(now);
  return head ? std::optional(head->task) : std::nullopt;
}

bool Scheduler::accept_confirm(const WorkerId& worker, const SessionId& session, const Task& task,
                               Deadline now) {
  const std::lock_guard lock(mutex_);
  Host& host = host_in_session(worker, session);
  // An offer is withdrawn as soon as its host closes, or no longer suits it.
  const auto open = offers_.find(task.id);
  if (open != offers_.end() && open->second.host == &host) return true;
  const Requirements needs = parse_requirements(task.requirements);
  if (!closures(host).empty() || !is_suited(host, task.company, needs)) return false;

  // Its offer has lapsed, and others may have been made since. One to another host already counts in the cap.
  if (open == offers_.end() && shares_.is_at_cap(task.company)) return false;
  if (!has_room(host, Allotment::of(needs)) || is_agent_at_limit(host, QueuedTask::of(task))) return false;
  open_offer(host, QueuedTask::of(task), Allotment::of(needs), now);
  settle(now);
  return true;
}

void Scheduler::lapse_offers(Deadline now) {
  const std::lock_guard lock(mutex_);
  release_holds([now](const Hold& hold) { return !hold.host->is_online(now); });
  withdraw_offers([now](const OpenOffer& open) { return now - open.made_at >= kOfferLifetime; }, now);
}

std::vector<WaitingAttempt> Scheduler::overdue_tasks(Deadline now, std::size_t most) {
  const std::lock_guard lock(mutex_);
  return deadlines_.overdue(now, most);
}

std::size_t Scheduler::queued_count(const CompanyId& company) {
  const std::lock_guard lock(mutex_);
  const auto offered =
      std::ranges::count_if(offers_, [&](const auto& entry) { return entry.second.task.company == company; });
  return queues_.size(company) + static_cast<std::size_t>(offered);
}

bool Scheduler::is_waiting(const Task& task) {
  const std::lock_guard lock(mutex_);
  return queues_.contains(QueuedTask::of(task));
}

void Scheduler::reconsider(Host& host, Deadline now) {
  const bool is_closed = !closures(host).empty();
  release_holds([&](const Hold& hold) {
    return hold.host == &host && (is_closed || !is_suited(host, hold.head.task.company, hold.head.needs));
  });
  withdraw_offers(
      [&](const OpenOffer& open) {
        return open.host == &host &&
               (is_closed || !is_suited(host, open.task.company, parse_requirements(open.task.requirements)));
      },
      now);
  match(host, now);
  settle(now);
}

void Scheduler::settle(Deadline now) {
  while (std::exchange(unsettled_, false)) {
    for (const WorkerId& awaited : queues_.awaited_hosts()) {
      if (Host* host = find_host(awaited)) match(*host, now);
    }
    match_parked([](const Host& /*host*/) { return true; }, [] { return false; }, now);
  }
}

void Scheduler::match(Host& host, Deadline now) {
  if (host.parked == 0 || !closures(host).empty()) return;
  HeldCall& claim = *host.claim;
  if (claim.poll_->client_is_gone()) return release_claim(host);
  for (; host.room.slots > 0; --host.room.slots) {
    const auto head = choose_for(host, now);
    if (!head) break;
    claim.offered_.push_back(open_offer(host, head->task, Allotment::of(head->needs), now).task.id);
  }
  if (!claim.offered_.empty()) release_claim(host);
}

std::optional<TaskQueues::Head> Scheduler::choose_for(Host& host, Deadline now) {
  const Allotment free = free_on(host);
  const auto first = [&](const CompanyId& company, const TaskQueues::Accept& accept) {
    const auto suits = [&](const Requirements& needs) { return is_suited(host, company, needs); };
    return queues_.first(company, host.identity.id, make_of(host).sieve, suits, accept);
  };
  const auto may_start = [&](const QueuedTask& task, const Requirements& needs) {
    const Allotment wanted = Allotment::of(needs);
    return (wanted.is_empty() || wanted.fits_in(open_to(host, task))) && !is_agent_at_limit(host, task);
  };
  if (const Hold* hold = hold_on(host); hold != nullptr && Allotment::of(hold->head.needs).fits_in(free)) {
    const QueuedTask& held = hold->head.task;
    const auto more_urgent = [&](const QueuedTask& task, const Requirements& needs) {
      return task.priority > held.priority && may_start(task, needs);
    };
    return first(held.company, more_urgent).value_or(hold->head);
  }

  // A task for one GPU needs no hold, but large tasks must not hand the host on to each other over its head.
  const auto is_large_here = [&](const auto& open) {
    return open.second.host == &host && open.second.allotment.gpus > 1;
  };
  const bool has_large_task =
      std::ranges::any_of(offers_, is_large_here) ||
      std::ranges::any_of(host.runs, [](const auto& run) { return run.second.allotment.gpus > 1; });
  bool can_hold = hold_on(host) == nullptr;
  int weighed = 0;
  const auto accept = [&](const QueuedTask& task, const Requirements& needs) {
    const Allotment wanted = Allotment::of(needs);
    if (wanted.fits_in(free)) return may_start(task, needs);
    if (!can_hold || weighed == kMostWeighedForHold) return false;
    ++weighed;
    if (wanted.could_starve_with(free)) consider_hold(host, {task, needs}, now);
    can_hold = wanted.could_starve_with(free) ? hold_on(host) == nullptr : !has_large_task;
    return false;
  };
  for (const CompanyId& company : shares_.in_turn(host.identity.companies, queues_)) {
    weighed = 0;
    if (auto head = first(company, accept)) return head;
  }
  return std::nullopt;
}

Scheduler::OpenOffer& Scheduler::open_offer(Host& host, const QueuedTask& task, Allotment allotment,
                                            Deadline now) {
  if (unqueue(task)) unsettled_ = true;
  shares_.take(task.company);
  release_capped_holds();
  return offers_.emplace(task.id, OpenOffer{task, allotment, &changing(host), now}).first->second;
}

bool Scheduler::unqueue(const QueuedTask& task) {
  queues_.remove(task);
  release_holds([&](const Hold& hold) { return hold.head.task.id == task.id; });
  const auto open = offers_.extract(task.id);
  if (!open) return false;
  changing(*open.mapped().host);
  shares_.give_back(task.company);
  return true;
}

bool Scheduler::set_room(Host& host, protocol::Room room) {
  if (room.number < host.room.number) return false;
  host.room = room;
  park_if_claiming(host);
  return true;
}

void Scheduler::park_if_claiming(Host& host) {
  const bool should = changing(host).claim != nullptr && host.room.slots > 0;
  if (should != (host.parked != 0)) host.parked = should ? ++parkings_ : 0;
}

void Scheduler::release_claim(Host& host) {
  if (host.claim != nullptr) std::exchange(host.claim, nullptr)->poll_->wake();
  park_if_claiming(host);
}

void Scheduler::withdraw_offers(const std::function<bool(const OpenOffer&)>& which, Deadline now) {
  std::erase_if(offers_, [&](const auto& entry) {
    if (!which(entry.second)) return false;
    shares_.give_back(entry.second.task.company);
    queues_.add(entry.second.task);
    changing(*entry.second.host);
    unsettled_ = true;
    return true;
  });
  settle(now);
}

// A firm offer goes only if it must: it has then lapsed at the other coordinator, or was never known there.
void Scheduler::withdraw_excess(const Host& host, const QueuedTask& task, Deadline now) {
  const auto is_overdrawn = [&](const Allotment& taken) {
    const Allotment free = free_on(host);
    return (taken.gpus > 0 && free.gpus < 0) || (taken.memory > 0 && free.memory < 0);
  };
  for (const bool is_firm : {false, true}) {
    const Allotment free = free_on(host);
    if (!shares_.is_over_cap(task.company) && free.gpus >= 0 && free.memory >= 0) return;
    withdraw_offers(
        [&](const OpenOffer& open) {
          if (open.task.id == task.id || open.is_firm != is_firm) return false;
          return (open.task.company == task.company && shares_.is_over_cap(task.company)) ||
                 (open.host == &host && is_overdrawn(open.allotment));
        },
        now);
  }
}

}  // namespace trimus::coordinator
