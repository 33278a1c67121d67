#pragma once

#include <memory>

#include "coordinator/offhost/work_source.h"
#include "coordinator/peering/peer_dialler.h"

namespace trimus::coordinator {

// An inviter's tasks for us, claimed through its worker routes. `on_refused` is called, and must not block,
// whenever it does not take our certificate.
std::unique_ptr<WorkSource> make_inviter_source(PeerDialler dialler, const WorkerId& inviter,
                                                std::uint64_t largest_workspace,
                                                std::function<void()> on_refused);

}  // namespace trimus::coordinator
