#include "shared/http/caller_shares.h"

namespace trimus::http {

void CallerShares::Holding::keep_at_most(std::size_t amount) {
  if (amount >= amount_) return;
  const std::lock_guard lock(shares_.mutex_);
  std::size_t& held = shares_.held_[caller_];
  held -= amount_ - amount;
  if (held == 0) shares_.held_.erase(caller_);
  amount_ = amount;
  shares_.given_back_.notify_all();
}

std::unique_ptr<CallerShares::Holding> CallerShares::take(const std::string& caller, std::size_t amount,
                                                          Deadline deadline) {
  std::unique_lock lock(mutex_);
  const auto has_room = [&] {
    const auto held = held_.find(caller);
    return held == held_.end() || held->second + amount <= share_;
  };
  if (!given_back_.wait_until(lock, deadline, has_room)) return nullptr;
  held_[caller] += amount;
  return std::make_unique<Holding>(*this, caller, amount);
}

}  // namespace trimus::http
