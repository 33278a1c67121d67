#pragma once

#include <vector>

#include "coordinator/a2a/client/delegation.h"
#include "coordinator/a2a/wire/objects.h"

namespace trimus::coordinator {

// For an agent that is not Trimus: one part for each file of the task's workspace. Throws PeerError.
std::vector<a2a::Part> workspace_parts(Delegation& delegation);

}  // namespace trimus::coordinator
