#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "shared/time/clock.h"

// When a lease is held, unreachable or expired.
namespace trimus::coordinator {

struct LeaseTerms {
  std::chrono::seconds lease{120};
  std::chrono::seconds lost_after{1800};  // Of silence, for a run that no retry can replace.
};

enum class LeaseState { held, unreachable, expired };

struct Lease {
  Deadline renewed_at;
  bool replaceable = false;  // Its task can run again.

  // Silence counts only from `listening_since`: before that, a renewal might not have got through.
  LeaseState state(const LeaseTerms& terms, Deadline listening_since, Deadline now) const {
    const Clock::duration silence = now - std::max(renewed_at, listening_since);
    if (silence < terms.lease) return LeaseState::held;
    return replaceable || silence >= terms.lost_after ? LeaseState::expired : LeaseState::unreachable;
  }
};

// Works out since when this coordinator could have heard a renewal. A failure of the store interrupts that,
// and so does a gap between observations, which means that the process or its disk stood still.
class Continuity {
 public:
  Continuity(Deadline start, Clock::duration longest_gap)
      : longest_gap_(longest_gap), since_(start), observed_at_(start) {}

  Deadline observe(Deadline now, std::uint64_t store_failures) {
    if (store_failures != store_failures_ || now - observed_at_ > longest_gap_) since_ = now;
    store_failures_ = store_failures;
    observed_at_ = now;
    return since_;
  }

 private:
  Clock::duration longest_gap_;
  Deadline since_;
  Deadline observed_at_;
  std::uint64_t store_failures_ = 0;
};

}  // namespace trimus::coordinator
