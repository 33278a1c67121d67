#pragma once

#include "coordinator/a2a/client/delegation.h"
#include "coordinator/a2a/client/peer_card.h"

namespace trimus::coordinator {

// Has an agent that is not Trimus do the run. Throws PeerError or Delegation::Stopped.
Outcome delegate_to_agent(Delegation& delegation, const PeerAccessSource& access, const PeerCard& card);

}  // namespace trimus::coordinator
