#include "worker/daemon/run_table.h"

#include <algorithm>

namespace trimus::worker {

void RunTable::add(const std::shared_ptr<Run>& run, Phase phase) {
  const std::lock_guard lock(mutex_);
  note_change(entries_.emplace(run->id(), Entry{.run = run, .phase = phase}).first);
}

void RunTable::advance(const RunId& run, Phase phase) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(run); entry != entries_.end()) {
    entry->second.phase = phase;
    note_change(entry);
  }
}

void RunTable::settle(const RunId& run) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(run); entry != entries_.end()) {
    entry->second.settled = true;
    note_change(entry);
  }
}

void RunTable::note_change(Entries::iterator entry) {
  if (entry->second.phase == Phase::ended) {
    if (entry->second.settled) entries_.erase(entry);
    run_over_.notify_all();
    freed_.set();
  }
  changed_.set();
}

void RunTable::remove(const RunId& run) {
  const std::lock_guard lock(mutex_);
  entries_.erase(run);
  changed_.set();
}

std::size_t RunTable::room() const {
  const std::lock_guard lock(mutex_);
  const auto backlog = static_cast<std::size_t>(
      std::ranges::count_if(entries_, [](const auto& entry) { return entry.second.phase == Phase::ended; }));
  return backlog < kMaxBacklog ? slots_ - std::min(slots_, entries_.size() - backlog) : 0;
}

bool RunTable::wait_until_settled(const RunId& run, Deadline deadline) {
  std::unique_lock lock(mutex_);
  return run_over_.wait_until(lock, deadline, [&] { return !entries_.contains(run); });
}

void RunTable::request_stop(const RunId& run, const Failure& cause) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(run); entry != entries_.end()) entry->second.run->request_stop(cause);
}

void RunTable::request_stop_of_all(const Failure& cause) {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, entry] : entries_) entry.run->request_stop(cause);
}

RunTable::Snapshot RunTable::snapshot() const {
  const std::lock_guard lock(mutex_);
  Snapshot runs;
  for (const auto& [id, entry] : entries_) {
    runs.all.insert(id);
    if (entry.phase == Phase::ended || entry.run->stop_cause()) runs.stopping.insert(id);
    if (entry.phase == Phase::executing) runs.executing.insert(id);
  }
  return runs;
}

}  // namespace trimus::worker
