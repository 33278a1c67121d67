#pragma once

#include "coordinator/a2a/client/delegation.h"
#include "coordinator/a2a/client/trimus_link.h"

namespace trimus::coordinator {

// Makes the run a copy of one at another instance: its log byte for byte, its files and its outcome. Throws
// PeerError or Delegation::Stopped.
Outcome delegate_to_trimus(Delegation& delegation, TrimusLink& link);

}  // namespace trimus::coordinator
