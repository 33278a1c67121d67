#pragma once

#include <vector>

#include "coordinator/a2a/client/delegation.h"
#include "coordinator/a2a/wire/objects.h"

// Between a run's files and the parts that any A2A agent understands. Both throw PeerError.
namespace trimus::coordinator {

// One part for each file of the task's upload.
std::vector<a2a::Part> workspace_parts(Delegation& delegation);

// Stores the task's patch and files with the run, and returns its text and data.
RunResult store_results(Delegation& delegation, const PeerAccessSource& access, const a2a::Task& task);

}  // namespace trimus::coordinator
