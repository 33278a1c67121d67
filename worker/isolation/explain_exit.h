#pragma once

#include <optional>
#include <string>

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

// Says how a run ended, and which limit stopped it. There is no report if its init was killed.
Exit explain_exit(const ExitContext& context, const std::optional<init::ExitReport>& report,
                  const init::CgroupEvents& events);

}  // namespace trimus::worker
