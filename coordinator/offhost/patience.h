#pragma once

#include <exception>
#include <stop_token>

#include "shared/time/backoff.h"
#include "shared/time/sleep.h"

// How a dispatcher waits out a store or a work source that fails.
namespace trimus::coordinator {

// Whether the same call may succeed later.
bool is_passing(const std::exception& error);

inline Backoff dispatch_backoff() { return {std::chrono::milliseconds(100), std::chrono::seconds(5)}; }

// Calls it at least once, and again while its failure is passing. After the stop, it throws that failure.
template <class Call>
auto patiently(const std::stop_token& stop, const Call& call) {
  for (Backoff backoff = dispatch_backoff();;) {
    try {
      return call();
    } catch (const std::exception& error) {
      if (!is_passing(error) || !sleep_for(stop, backoff.next())) throw;
    }
  }
}

}  // namespace trimus::coordinator
