#pragma once

#include "worker/daemon/intake.h"
#include "worker/daemon/run_table.h"
#include "worker/link/link.h"
#include "worker/workspace/workspaces.h"

namespace trimus::worker {

// Keeps one call open, which renews the runs' leases and brings offers, stop orders and new rules. Returns
// when told to stop, or when the worker is dismissed.
void keep_heartbeat(Link& link, RunTable& runs, Intake& intake, Workspaces& workspaces,
                    const std::stop_token& stop);

}  // namespace trimus::worker
