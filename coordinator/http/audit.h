#pragma once

#include "coordinator/http/call.h"
#include "coordinator/store/audit.h"
#include "coordinator/store/peers.h"

namespace trimus::coordinator {

// Records that the call's token made this change, and logs it once that is on disk. Call it in the write
// that makes the change, and only if something did change. Returns the record's time.
Timestamp audit(Transaction& db, const Call& call, const Change& change);
// The same for what a host does to itself, such as joining.
void audit(Transaction& db, const Call& call, const WorkerIdentity& actor, const Change& change);
// Records what the other side does to a peering.
void audit(Transaction& db, const Call& call, const Peer& actor, const Change& change);

}  // namespace trimus::coordinator
