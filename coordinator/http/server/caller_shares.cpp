#include "coordinator/http/server/caller_shares.h"

#include <algorithm>

namespace trimus::http {

void CallerShares::Holding::keep_at_most(std::size_t amount) {
  if (amount >= amount_) return;
  const std::lock_guard lock(shares_.mutex_);
  std::size_t& held = shares_.held_[caller_];
  held -= amount_ - amount;
  shares_.held_by_all_ -= amount_ - amount;
  if (held == 0) shares_.held_.erase(caller_);
  amount_ = amount;
  shares_.given_back_.notify_all();
}

std::unique_ptr<CallerShares::Holding> CallerShares::take(const std::string& caller, std::size_t amount,
                                                          Deadline deadline) {
  amount = std::min(amount, total_ / 2);  // Or its turn might never come.
  std::unique_lock lock(mutex_);
  const auto has_room = [&] {
    const auto entry = held_.find(caller);
    const std::size_t held = entry == held_.end() ? 0 : entry->second;
    if (held + amount <= floor_) return true;
    return (held == 0 || held + amount <= share_) && held_by_all_ + amount <= total_;
  };
  if (!given_back_.wait_until(lock, deadline, has_room)) return nullptr;
  held_[caller] += amount;
  held_by_all_ += amount;
  return std::make_unique<Holding>(*this, caller, amount);
}

}  // namespace trimus::http
