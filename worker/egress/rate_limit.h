#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>

#include "shared/time/clock.h"

namespace trimus::worker {

// Admits a steady rate, and a burst of one second's worth.
class RateLimit {
 public:
  explicit RateLimit(std::size_t per_second) : cost_(kBurst / static_cast<Clock::rep>(per_second)) {}

  bool admit(Clock::time_point now) { return reserve(now, Clock::duration::zero()).has_value(); }

  // Takes the next turn, and says when it is. Nothing, at no cost, if it lies further off than
  // `longest_wait`.
  std::optional<Clock::time_point> reserve(Clock::time_point now, Clock::duration longest_wait) {
    const Clock::time_point paid_off = std::max(paid_off_, now) + cost_;
    if (paid_off > now + kBurst + longest_wait) return std::nullopt;
    paid_off_ = paid_off;
    return std::max(now, paid_off - kBurst);
  }

 private:
  static constexpr Clock::duration kBurst = std::chrono::seconds(1);

  Clock::duration cost_;
  Clock::time_point paid_off_;  // When all that was admitted so far will have been earned.
};

}  // namespace trimus::worker
