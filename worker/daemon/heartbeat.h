#pragma once

#include <stop_token>

#include "worker/daemon/run_table.h"
#include "worker/link/link.h"

namespace trimus::worker {

// Keeps one heartbeat open, which renews the runs' leases and brings stop orders and new rules. Returns when
// told to stop, or when the worker is dismissed.
void heartbeat_loop(Link& link, RunTable& runs, const std::stop_token& stop);

}  // namespace trimus::worker
