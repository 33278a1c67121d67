#pragma once

#include "coordinator/a2a/server/operations.h"
#include "coordinator/a2a/server/turn_views.h"
#include "coordinator/http/call.h"

namespace trimus::coordinator {

// Follows an A2A task from turn to turn. It reads the store as it is pulled, so it holds at most one page of
// a log, or one turn's artifacts. Throws task_not_found.
std::unique_ptr<a2a::EventStream> follow_turns(const Services& services, const Caller& caller,
                                               const std::string& a2a_task);

}  // namespace trimus::coordinator
