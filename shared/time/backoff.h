#pragma once

#include <chrono>

namespace trimus {

// Delays between retries. They double up to `longest`, and each is drawn from the upper half of its range
// so that a fleet does not reconnect in step.
class Backoff {
 public:
  Backoff(std::chrono::milliseconds first, std::chrono::milliseconds longest)
      : first_(first), longest_(longest), ceiling_(first) {}

  std::chrono::milliseconds next();
  void reset() { ceiling_ = first_; }

 private:
  std::chrono::milliseconds first_;
  std::chrono::milliseconds longest_;
  std::chrono::milliseconds ceiling_;
};

}  // namespace trimus
