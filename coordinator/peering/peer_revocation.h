#pragma once

#include "coordinator/http/call.h"
#include "coordinator/store/peers.h"

// The store's part in ending a peering. Peering::refresh must follow the write.
namespace trimus::coordinator {

// False, and nothing changes, if it was revoked already.
bool mark_peer_revoked(Transaction& db, const Services& services, Peer& peer);
// Revokes it, and frees its name.
void forget_peer(Transaction& db, const Services& services, Peer peer);

// Nobody is left to take their results. Not within a store's job.
void cancel_tasks_from(const Services& services, const Peer& peer);

}  // namespace trimus::coordinator
