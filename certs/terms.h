#pragma once

#include <algorithm>
#include <chrono>

#include "shared/time/clock.h"

namespace trimus::certs {

enum class Validity { current, renewable, lapsed };

// How long certificates last, as functions of the issuer's time.
struct Terms {
  std::chrono::seconds lifetime = std::chrono::hours(24);
  std::chrono::seconds grace = std::chrono::days(30);  // After expiry, for a worker to renew in.

  Validity judge(Timestamp expires_at, Timestamp now) const {
    if (now < expires_at) return Validity::current;
    return now < expires_at + grace ? Validity::renewable : Validity::lapsed;
  }

  // A certificate is renewed after a third of its life, which leaves the rest for outages and wrong clocks.
  // One that lasts too long is renewed at once: the lifetime was shortened, or the clock was set back.
  std::chrono::milliseconds renew_in(Timestamp expires_at, Timestamp now) const {
    const std::chrono::milliseconds whole = lifetime;
    const std::chrono::milliseconds left = expires_at - now;
    return left > whole ? whole.zero() : std::max(left - whole * 2 / 3, whole.zero());
  }
};

}  // namespace trimus::certs
