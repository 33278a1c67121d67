// The part of Scheduler that counts GPUs, and keeps a task that needs several from being starved.
//
// When such a task's turn comes on a host with too few free, the host holds its GPUs for it: it starts no
// other GPU task until that one has gone. Tasks that need no GPU go on there as before.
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

int Scheduler::gpu_balance(const Host& host) const {
  if (!host.profile || host.profile->gpus.empty()) return 0;
  auto free = static_cast<int>(host.profile->gpus.size());
  for (const auto& [id, run] : host.runs) free -= run.gpus;
  for (const auto& [id, gpus] : host.fenced_gpus) free -= gpus;
  for (const auto& [id, open] : offers_) free -= open.host == &host ? open.gpus : 0;
  return free;
}

const Scheduler::GpuHold* Scheduler::hold_on(const Host& host) const {
  const auto hold = std::ranges::find(holds_, &host, &GpuHold::host);
  return hold == holds_.end() ? nullptr : &*hold;
}

bool Scheduler::is_held_back(const Host& host, const QueuedTask& task, const Requirements& needs) const {
  const GpuHold* hold = needs.gpus > 0 ? hold_on(host) : nullptr;
  return hold != nullptr && hold->head.task.id != task.id && !is_more_urgent(task, hold->head.task);
}

// A task holds one host, the one nearest to having room for it. Of the hosts that could run it, half stay
// open to smaller tasks; when that allows no further hold, a company's oldest tasks have those that it has.
// Age counts for nothing between companies, or one's backlog would take every hold from another's new task.
void Scheduler::consider_hold(const Host& host, const TaskQueues::Head& head, Deadline now) {
  if (hold_on(host) != nullptr) return;
  const QueuedTask& task = head.task;
  const auto own = std::ranges::find(holds_, task.id, [](const GpuHold& hold) { return hold.head.task.id; });
  if (own != holds_.end()) {
    if (free_gpus(host) <= free_gpus(*own->host)) return;
    own->host = &host;
    unsettled_ = true;
    return;
  }

  int able = 0;
  int held = 0;
  const GpuHold* youngest = nullptr;
  for (const auto& [id, other] : hosts_) {
    if (!closures(other).empty() || !is_suited(other, task.company, head.needs) || !other.is_online(now))
      continue;
    ++able;
    const GpuHold* hold = hold_on(other);
    if (hold == nullptr) continue;
    ++held;
    if (hold->head.task.company != task.company || is_more_urgent(hold->head.task, task)) continue;
    if (youngest == nullptr || is_older(youngest->head.task, hold->head.task)) youngest = hold;
  }
  if (held > 0 && 2 * held >= able) {
    if (youngest == nullptr || !is_older(task, youngest->head.task)) return;
    release_holds([displaced = youngest->host](const GpuHold& hold) { return hold.host == displaced; });
  }
  holds_.push_back({&host, head});
}

void Scheduler::release_holds(const std::function<bool(const GpuHold&)>& which) {
  if (std::erase_if(holds_, which) > 0) unsettled_ = true;
}

// GPUs would otherwise idle for a task that could not start if they were free.
void Scheduler::release_capped_holds() {
  release_holds([this](const GpuHold& hold) { return shares_.is_at_cap(hold.head.task.company); });
}

}  // namespace trimus::coordinator
