#pragma once

#include "worker/programs/base/descriptor.h"

namespace trimus::worker {

// Throws std::logic_error for a CLI that the catalogue lacks.
const CliDescriptor& descriptor_of(AgentCli cli);

}  // namespace trimus::worker
