#pragma once

#include "shared/os/environment.h"
#include "worker/settings/config.h"

namespace trimus::worker {

// `trimus-worker run`: serves the coordinator until a signal says otherwise. Call it on the main thread,
// before any other has started. Throws if the worker cannot start, or is dismissed; no run outlives it.
void run_worker(const Flags& flags, const Environment& environment);

}  // namespace trimus::worker
