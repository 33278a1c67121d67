#include "coordinator/tasks/watchers.h"

#include "coordinator/model/refusals.h"

namespace trimus::coordinator {

Watchers::Watch::Watch(Watchers& watchers, const TaskId& task) : watchers_(watchers) {
  const std::lock_guard lock(watchers_.mutex_);
  entry_ = watchers_.watches_.emplace(task, this);
}

Watchers::Watch::~Watch() {
  const std::lock_guard lock(watchers_.mutex_);
  watchers_.watches_.erase(entry_);
}

bool Watchers::Watch::wait_until(Deadline deadline) {
  if (Clock::now() >= deadline) return false;
  std::unique_lock lock(watchers_.mutex_);
  woken_.wait_until(lock, deadline, [this] { return changed_ || watchers_.closed_; });
  if (watchers_.closed_) throw stopping();
  return std::exchange(changed_, false);
}

void Watchers::notify(const TaskId& task) {
  const std::lock_guard lock(mutex_);
  for (auto [entry, end] = watches_.equal_range(task); entry != end; ++entry) {
    entry->second->changed_ = true;
    entry->second->woken_.notify_one();
  }
}

void Watchers::notify_all() {
  const std::lock_guard lock(mutex_);
  for (const auto& [task, watch] : watches_) {
    watch->changed_ = true;
    watch->woken_.notify_one();
  }
}

void Watchers::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const auto& [task, watch] : watches_) watch->woken_.notify_one();
}

}  // namespace trimus::coordinator
