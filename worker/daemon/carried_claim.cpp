#include "worker/daemon/carried_claim.h"

#include <utility>

namespace trimus::worker {
namespace {

// A report may be repeated for ever, or be lost on a dead connection, and the free slot must not wait for
// that.
constexpr std::chrono::seconds kLongestLoan{1};

}  // namespace

void CarriedClaim::lend() {
  const std::lock_guard lock(mutex_);
  is_free_ = true;
}

std::optional<protocol::Offer> CarriedClaim::collect(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  is_free_ = false;
  given_back_.wait_for(lock, stop, kLongestLoan, [this] { return !carrier_; });
  carrier_.reset();
  return std::exchange(offer_, std::nullopt);
}

void CarriedClaim::try_take(const RunId& run) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_free_, false)) carrier_ = run;
}

bool CarriedClaim::is_with(const RunId& run) const {
  const std::lock_guard lock(mutex_);
  return carrier_ == run;
}

void CarriedClaim::give_back(const RunId& run, std::optional<protocol::Offer> offer) {
  const std::lock_guard lock(mutex_);
  if (carrier_ != run) return;
  carrier_.reset();
  offer_ = std::move(offer);
  given_back_.notify_one();
}

}  // namespace trimus::worker
