#pragma once

#include "coordinator/http/call.h"
#include "coordinator/offhost/job.h"
#include "coordinator/offhost/work_source.h"
#include "coordinator/peering/peer_dialler.h"

// The work source and the executor of the dispatcher that runs an inviter's tasks here.
namespace trimus::coordinator {

// An inviter's tasks for us, claimed through its worker routes. `on_refused` is called, and must not block,
// whenever it does not take our certificate.
std::unique_ptr<WorkSource> make_inviter_source(PeerDialler dialler, const WorkerId& inviter,
                                                std::uint64_t largest_workspace,
                                                std::function<void()> on_refused);

// Runs a task that was claimed from an inviter as if the inviter had sent it to our A2A routes, so that it
// can ask for no more than any other caller. `services` must outlive the result.
Executor inviter_executor(const Services& services, const Peer& inviter);

}  // namespace trimus::coordinator
