#pragma once

#include <stdexcept>
#include <string>

#include "shared/model/outcome.h"

namespace trimus::worker {

// Ends a run before it starts, with this failure.
class RunRefused : public std::runtime_error {
 public:
  explicit RunRefused(const Failure& failure)
      : std::runtime_error(failure.message), reason_(failure.reason) {}
  Failure failure() const { return {reason_, what()}; }

 private:
  std::string reason_;
};

}  // namespace trimus::worker
