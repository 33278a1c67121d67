#pragma once

#include "coordinator/a2a/client/delegation.h"
#include "coordinator/a2a/wire/objects.h"

// From the parts that any A2A agent sends to a run's result and files.
namespace trimus::coordinator {

// Stores the task's patch and files with the run, and returns its text and data. Throws PeerError.
RunResult store_results(Delegation& delegation, const PeerAccessSource& access, const a2a::Task& task);

}  // namespace trimus::coordinator
