#pragma once

#include <exception>
#include <stop_token>

#include "shared/http/error.h"
#include "shared/protocol/messages.h"
#include "shared/time/backoff.h"
#include "shared/time/sleep.h"

// How a dispatcher waits out a store or a work source that fails.
namespace trimus::coordinator {

// Whether the same call may succeed later.
inline bool is_passing(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const http::Error*>(&error)) {
    // A certificate that has expired is about to be renewed.
    return refusal->is_transient() || refusal->code() == protocol::code::kCertificateExpired;
  }
  return dynamic_cast<const InvalidInput*>(&error) == nullptr;
}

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
