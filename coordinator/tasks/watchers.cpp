#include "coordinator/tasks/watchers.h"

#include "coordinator/model/refusals.h"

namespace trimus::coordinator {

Watchers::Watch::Watch(Watchers& watchers, const TaskId& task, Deadline until)
    : watchers_(watchers), poll_(std::make_shared<LongPoll>(until)) {
  const std::lock_guard lock(watchers_.mutex_);
  entry_ = watchers_.polls_.emplace(task, poll_.get());
}

Watchers::Watch::~Watch() {
  const std::lock_guard lock(watchers_.mutex_);
  watchers_.polls_.erase(entry_);
}

void Watchers::Watch::require_open() const {
  if (watchers_.closed_) throw stopping();
}

bool Watchers::Watch::wait() {
  if (poll_->is_over()) return false;
  require_open();
  const bool has_changed = poll_->wait();
  require_open();
  return has_changed;
}

void Watchers::notify(const TaskId& task) {
  const std::lock_guard lock(mutex_);
  for (auto [entry, end] = polls_.equal_range(task); entry != end; ++entry) entry->second->wake();
}

void Watchers::notify_all() {
  const std::lock_guard lock(mutex_);
  for (const auto& [task, poll] : polls_) poll->wake();
}

void Watchers::close() {
  closed_ = true;
  notify_all();
}

}  // namespace trimus::coordinator
