// The part of Scheduler that matches queued tasks with claims.
#include <algorithm>

#include "coordinator/scheduler/scheduler.h"

namespace trimus::coordinator {
namespace {

// Of each company, in one match. Weighing a hold looks at the whole fleet, and a queue can have many kinds.
constexpr int kMostWeighedForHold = 32;

}  // namespace

void Scheduler::task_queued(const Task& task, Deadline now, Clock::duration waited) {
  const std::lock_guard lock(mutex_);
  if (task.queue_timeout)
    deadlines_.add({task.company, task.id, task.attempts + 1}, now + *task.queue_timeout - waited);
  // Behind another of its kind, it gives no parked host anything new to do.
  const auto needs = queues_.add(QueuedTask::of(task));
  if (!needs || shares_.is_at_cap(task.company)) return;
  for (auto next = parked_.begin(); next != parked_.end() && !offers_.contains(task.id);) {
    Host& host = **next++;
    const bool may_hold = needs->gpus > 1 && hold_on(host) == nullptr;
    if ((may_hold || needs->gpus <= free_gpus(host)) && is_suited(host, task.company, *needs))
      match(host, now);
  }
  settle(now);
}

void Scheduler::task_left_queue(const Task& task, Deadline now) {
  const std::lock_guard lock(mutex_);
  deadlines_.remove(task.id);
  if (unqueue(QueuedTask::of(task))) unsettled_ = true;
  settle(now);
}

std::optional<protocol::Offer> Scheduler::claim(const WorkerId& worker, const SessionId& session,
                                                const LongPoll& poll, Deadline now) {
  std::unique_lock lock(mutex_);
  Host& host = host_in_session(worker, session);
  mark_seen(host, now);
  unpark_claim(host);  // The worker has given up on an earlier claim, whatever its connection seems to say.

  for (;;) {
    Waiter waiter{poll};
    host.claim = &waiter;
    parked_.push_back(&host);
    match(host, now);
    settle(now);
    waiter.woken.wait_until(lock, poll.until, [&] { return host.claim != &waiter; });
    if (host.claim == &waiter) unpark_claim(host);

    host_in_session(worker, session);
    if (!waiter.offered) return std::nullopt;
    if (const auto open = offers_.find(*waiter.offered); open != offers_.end() && open->second.host == &host)
      return protocol::Offer{open->second.task.company, open->first, open->second.task.attempt};
    // Its task went while this thread woke.
    now = Clock::now();
    if (host.claim != nullptr || now >= poll.until) return std::nullopt;
  }
}

std::optional<QueuedTask> Scheduler::firm_up_offer(const WorkerId& worker, const SessionId& session,
                                                   const TaskId& task, Deadline now) {
  const std::lock_guard lock(mutex_);
  const Host& host = host_in_session(worker, session);
  if (const auto open = offers_.find(task); open != offers_.end() && open->second.host == &host) {
    open->second.is_firm = true;
    return open->second.task;
  }
  const auto head = closures(host).empty() ? choose_for(host, now) : std::nullopt;
  if (head) open_offer(host, head->task, head->needs.gpus, now).is_firm = true;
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
  if (needs.gpus > free_gpus(host) || is_agent_at_limit(host, QueuedTask::of(task))) return false;
  open_offer(host, QueuedTask::of(task), needs.gpus, now);
  settle(now);
  return true;
}

void Scheduler::lapse_offers(Deadline now) {
  const std::lock_guard lock(mutex_);
  release_holds([now](const GpuHold& hold) { return !hold.host->is_online(now); });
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
  release_holds([&](const GpuHold& hold) {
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
    for (auto next = parked_.begin(); next != parked_.end();) match(**next++, now);
  }
}

void Scheduler::match(Host& host, Deadline now) {
  if (host.claim == nullptr || !closures(host).empty()) return;
  if (host.claim->poll.client_is_gone()) return unpark_claim(host);
  const auto head = choose_for(host, now);
  if (!head) return;
  open_offer(host, head->task, head->needs.gpus, now);
  host.claim->offered = head->task.id;
  unpark_claim(host);
}

std::optional<TaskQueues::Head> Scheduler::choose_for(const Host& host, Deadline now) {
  const int free = free_gpus(host);
  const TaskQueues::HostTags tags{&host.granted_tags, &host.profile->tags, &host.profile->detected_tags};
  const auto may_start = [&](const QueuedTask& task, const Requirements& needs) {
    return needs.gpus <= free && !is_held_back(host, task, needs) && !is_agent_at_limit(host, task);
  };
  if (const GpuHold* hold = hold_on(host); hold != nullptr && hold->head.needs.gpus <= free) {
    const QueuedTask& held = hold->head.task;
    const auto more_urgent = [&](const QueuedTask& task, const Requirements& needs) {
      return task.priority > held.priority && may_start(task, needs) && is_suited(host, task.company, needs);
    };
    return queues_.first(held.company, tags, more_urgent).value_or(hold->head);
  }

  // A task for one GPU needs no hold, but large tasks must not hand the host on to each other over its head.
  const auto is_large_here = [&](const auto& open) {
    return open.second.host == &host && open.second.gpus > 1;
  };
  const bool has_large_task =
      std::ranges::any_of(offers_, is_large_here) ||
      std::ranges::any_of(host.runs, [](const auto& run) { return run.second.gpus > 1; });
  bool can_hold = !host.profile->gpus.empty() && hold_on(host) == nullptr;
  int weighed = 0;
  const auto accept = [&](const QueuedTask& task, const Requirements& needs) {
    if (needs.gpus <= free) return may_start(task, needs) && is_suited(host, task.company, needs);
    if (!can_hold || weighed == kMostWeighedForHold || !is_suited(host, task.company, needs)) return false;
    ++weighed;
    if (needs.gpus > 1) consider_hold(host, {task, needs}, now);
    can_hold = needs.gpus > 1 ? hold_on(host) == nullptr : !has_large_task;
    return false;
  };
  for (const CompanyId& company : shares_.in_turn(host.identity.companies, queues_)) {
    weighed = 0;
    if (auto head = queues_.first(company, tags, accept)) return head;
  }
  return std::nullopt;
}

Scheduler::OpenOffer& Scheduler::open_offer(const Host& host, const QueuedTask& task, int gpus,
                                            Deadline now) {
  if (unqueue(task)) unsettled_ = true;
  shares_.take(task.company);
  release_capped_holds();
  return offers_.emplace(task.id, OpenOffer{task, gpus, &host, now}).first->second;
}

bool Scheduler::unqueue(const QueuedTask& task) {
  queues_.remove(task);
  release_holds([&](const GpuHold& hold) { return hold.head.task.id == task.id; });
  if (offers_.erase(task.id) == 0) return false;
  shares_.give_back(task.company);
  return true;
}

void Scheduler::unpark_claim(Host& host) {
  if (host.claim == nullptr) return;
  // A claim that is answered at once is the last in the list.
  parked_.erase(parked_.back() == &host ? std::prev(parked_.end()) : std::ranges::find(parked_, &host));
  std::exchange(host.claim, nullptr)->woken.notify_one();
}

void Scheduler::withdraw_offers(const std::function<bool(const OpenOffer&)>& which, Deadline now) {
  std::erase_if(offers_, [&](const auto& entry) {
    if (!which(entry.second)) return false;
    shares_.give_back(entry.second.task.company);
    queues_.add(entry.second.task);
    unsettled_ = true;
    return true;
  });
  settle(now);
}

// A firm offer goes only if it must: it has then lapsed at the other coordinator, or was never known there.
void Scheduler::withdraw_excess(const Host& host, const QueuedTask& task, Deadline now) {
  for (const bool is_firm : {false, true}) {
    if (!shares_.is_over_cap(task.company) && gpu_balance(host) >= 0) return;
    withdraw_offers(
        [&](const OpenOffer& open) {
          if (open.task.id == task.id || open.is_firm != is_firm) return false;
          return (open.task.company == task.company && shares_.is_over_cap(task.company)) ||
                 (open.host == &host && open.gpus > 0 && gpu_balance(host) < 0);
        },
        now);
  }
}

}  // namespace trimus::coordinator
