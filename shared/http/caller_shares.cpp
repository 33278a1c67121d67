#include "shared/http/caller_shares.h"

namespace trimus::http {

CallerShares::Holding CallerShares::take(const std::string& caller, std::size_t amount, Deadline deadline) {
  std::unique_lock lock(mutex_);
  const auto has_room = [&] {
    const auto held = held_.find(caller);
    return held == held_.end() || held->second + amount <= share_;
  };
  if (!given_back_.wait_until(lock, deadline, has_room)) return nullptr;
  held_[caller] += amount;
  lock.unlock();
  return {this, [this, caller, amount](void*) {
            const std::lock_guard relock(mutex_);
            if ((held_[caller] -= amount) == 0) held_.erase(caller);
            given_back_.notify_all();
          }};
}

}  // namespace trimus::http
