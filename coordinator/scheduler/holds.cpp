// The part of Scheduler that counts GPUs and memory, and keeps a task that needs much from being starved.
//
// When such a task's turn comes on a host with too little free, the host holds what comes free for it. Tasks
// that ask for none of that go on there as before.
#include <algorithm>
#include <tuple>

#include "coordinator/scheduler/scheduler.h"

namespace trimus::coordinator {
namespace {

bool is_more_urgent(const QueuedTask& task, const QueuedTask& other) {
  return task.company == other.company && task.priority > other.priority;
}

// A total order, so that holds cannot displace each other in a circle.
bool is_older(const QueuedTask& task, const QueuedTask& other) {
  return std::tie(task.created_at, task.seq, task.id) < std::tie(other.created_at, other.seq, other.id);
}

}  // namespace

Allotment Scheduler::free_on(const Host& host) const {
  if (!host.profile) return {};
  Allotment free{static_cast<int>(host.profile->gpus.size()),
                 static_cast<std::int64_t>(host.profile->memory.value_or(INT64_MAX))};
  for (const auto& [id, run] : host.runs) free -= run.allotment;
  for (const auto& [id, allotment] : host.fenced_allotments) free -= allotment;
  for (const auto& [id, open] : offers_) {
    if (open.host == &host) free -= open.allotment;
  }
  return free;
}

const Scheduler::Hold* Scheduler::hold_on(const Host& host) const {
  const auto hold = std::ranges::find(holds_, &host, &Hold::host);
  return hold == holds_.end() ? nullptr : &*hold;
}

Allotment Scheduler::open_to(const Host& host, const QueuedTask& task) const {
  Allotment free = free_on(host);
  const Hold* hold = hold_on(host);
  if (hold != nullptr && hold->head.task.id != task.id && !is_more_urgent(task, hold->head.task))
    free -= Allotment::of(hold->head.needs);
  return free;
}

// A task holds one host, the one nearest to having room for it. Of the hosts that could run it, half stay
// open to smaller tasks; when that allows no further hold, a company's oldest tasks have those that it has.
// Age counts for nothing between companies, or one's backlog would take every hold from another's new task.
void Scheduler::consider_hold(Host& host, const TaskQueues::Head& head, Deadline now) {
  if (hold_on(host) != nullptr) return;
  const QueuedTask& task = head.task;
  const auto own = std::ranges::find(holds_, task.id, [](const Hold& hold) { return hold.head.task.id; });
  if (own != holds_.end()) {
    const auto lack_on = [&, wanted = Allotment::of(head.needs)](const Host& one) {
      const Allotment free = free_on(one);
      return std::pair(wanted.has_gpus_in(free) ? 0 : wanted.gpus - std::max(free.gpus, 0),
                       wanted.has_memory_in(free) ? 0 : wanted.memory - free.memory);
    };
    if (lack_on(host) >= lack_on(*own->host)) return;
    changing(*own->host);
    own->host = &changing(host);
    unsettled_ = true;
    return;
  }

  // No other host could run a reply.
  if (head.needs.worker) return holds_.push_back({&changing(host), head});
  int able = 0;
  int held = 0;
  const Hold* youngest = nullptr;
  for (const auto& [standing, group] : groups(now)) {
    const Host& other = group.any();
    if (!closures(other).empty() || !is_suited(other, task.company, head.needs) || !standing.is_online)
      continue;
    able += static_cast<int>(group.by_name.size());
    const Hold* hold = hold_on(other);
    if (hold == nullptr) continue;
    ++held;
    if (hold->head.task.company != task.company || is_more_urgent(hold->head.task, task)) continue;
    if (youngest == nullptr || is_older(youngest->head.task, hold->head.task)) youngest = hold;
  }
  if (held > 0 && 2 * held >= able) {
    if (youngest == nullptr || !is_older(task, youngest->head.task)) return;
    release_holds([displaced = youngest->host](const Hold& hold) { return hold.host == displaced; });
  }
  holds_.push_back({&changing(host), head});
}

void Scheduler::release_holds(const std::function<bool(const Hold&)>& which) {
  std::erase_if(holds_, [&](const Hold& hold) {
    if (!which(hold)) return false;
    changing(*hold.host);
    unsettled_ = true;
    return true;
  });
}

// A host would otherwise idle for a task that could not start if it had room.
void Scheduler::release_capped_holds() {
  release_holds([this](const Hold& hold) { return shares_.is_at_cap(hold.head.task.company); });
}

}  // namespace trimus::coordinator
