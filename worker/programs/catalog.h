#pragma once

#include "worker/programs/base/descriptor.h"

namespace trimus::worker {

// What NAME_descriptor() in the CLI's folder gives. catalog.cmake generates the definition.
const CliDescriptor& descriptor_of(AgentCli cli);

}  // namespace trimus::worker
