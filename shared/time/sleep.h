#pragma once

#include <stop_token>

#include "shared/time/clock.h"

namespace trimus {

// Both return false if the stop came first.
bool sleep_until(const std::stop_token& stop, Deadline deadline);
inline bool sleep_for(const std::stop_token& stop, Clock::duration length) {
  return sleep_until(stop, Clock::now() + length);
}

}  // namespace trimus
