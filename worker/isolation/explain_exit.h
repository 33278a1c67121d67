#pragma once

#include <string>
#include <vector>

#include "shared/model/resource_limits.h"
#include "worker/isolation/init/protocol/messages.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {

// What is needed to word the end of a run.
struct ExitContext {
  ResourceLimits limits;
  std::string setup_program;
  std::string command_program;
  std::string missing_program_remedy;
};

// The likeliest cause of a failure comes first.
std::vector<Failure> explain_limits(const ResourceLimits& limits, const init::LimitsMet& met);

// Says how a run ended, and which limit stopped it. The report has no `end` if its init was killed.
Exit explain_exit(const ExitContext& context, const init::Report& report);

}  // namespace trimus::worker
