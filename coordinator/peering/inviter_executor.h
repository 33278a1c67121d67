#pragma once

#include "coordinator/http/call.h"
#include "coordinator/offhost/job.h"
#include "coordinator/store/peers.h"

namespace trimus::coordinator {

// Runs a task that was claimed from an inviter as if the inviter had sent it to our A2A routes, so that it
// can ask for no more than any other caller. `services` must outlive the result.
Executor inviter_executor(const Services& services, const Peer& inviter);

}  // namespace trimus::coordinator
