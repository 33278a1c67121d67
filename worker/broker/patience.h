#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "shared/model/outcome.h"
#include "shared/time/clock.h"

namespace trimus::worker {

// One request that the provider did not serve.
struct Setback {
  enum class Retry {
    never,
    soon,
    sparingly,  // Each attempt may be billed.
    by_cli,     // It may have a better plan than to repeat the request.
  };

  Failure failure;
  std::string summary;  // For the run's log, which may not show the provider's address: "answered 503".
  Retry retry = Retry::never;
  std::optional<std::chrono::seconds> retry_after;  // The provider's own wish.
};

// Decides when to try again during a spell of setbacks, and when the spell has lasted too long. It goes by
// time and not by a count, so it does not matter how many requests fail side by side.
class Patience {
 public:
  explicit Patience(std::chrono::seconds limit) : limit_(limit) {}

  // When to try again after a request that was sent at `sent` and has now failed. Nothing if it is no use.
  std::optional<Deadline> note(const Setback& setback, Deadline sent, Deadline now);
  // No request should be sent before this.
  Deadline next_try() const { return next_try_; }

 private:
  std::chrono::seconds limit_;
  std::optional<Deadline> began_;
  Deadline latest_;
  Deadline next_try_ = Deadline::min();
};

}  // namespace trimus::worker
