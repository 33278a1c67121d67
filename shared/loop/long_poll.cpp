#include "shared/loop/long_poll.h"

#include <utility>

namespace trimus {

void LongPoll::wake() {
  const std::lock_guard lock(mutex_);
  if (on_wake_) return std::exchange(on_wake_, nullptr)();
  is_woken_ = true;
  woken_.notify_one();
}

bool LongPoll::wait() {
  std::unique_lock lock(mutex_);
  woken_.wait_until(lock, until_, [this] { return is_woken_; });
  return std::exchange(is_woken_, false);
}

void LongPoll::when_woken(std::function<void()> action) {
  const std::lock_guard lock(mutex_);
  if (action && std::exchange(is_woken_, false)) return action();
  on_wake_ = std::move(action);
}

}  // namespace trimus
