#pragma once

#include <string>

#include "shared/model/outcome.h"

namespace trimus::worker {

// A command of the task's that has a launch of its own, before or after the program's.
struct Step {
  const char* name;
  const char* failure_reason;
};

inline constexpr Step kSetupStep{"setup", reason::kSetupFailed};
inline constexpr Step kCheckStep{"check", reason::kCheckFailed};

// Puts the outcome of its launch as the task's. `program` is its first word.
Outcome blame(const Step& step, const std::string& program, Outcome outcome);

}  // namespace trimus::worker
