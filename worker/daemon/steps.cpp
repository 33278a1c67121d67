#include "worker/daemon/steps.h"

#include <fmt/core.h>

#include "shared/text/strings.h"

namespace trimus::worker {

Outcome blame(const Step& step, const std::string& program, Outcome outcome) {
  if (!outcome.failure || outcome.state == State::cancelled) return outcome;
  Failure& failure = *outcome.failure;
  if (failure.reason == reason::kExitCode) {
    failure = {step.failure_reason, fmt::format("the {} command {} exited with {}", step.name, quote(program),
                                                outcome.exit_code.value_or(0))};
    return outcome;
  }
  if (failure.reason == reason::kCommandNotFound) failure.reason = step.failure_reason;
  failure.message.insert(0, fmt::format("in {}, ", step.name));
  return outcome;
}

}  // namespace trimus::worker
