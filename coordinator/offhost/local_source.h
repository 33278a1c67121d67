#pragma once

#include "coordinator/offhost/work_source.h"
#include "coordinator/tasks/lifecycle.h"

namespace trimus::coordinator {

// This coordinator's own queue, for a host that the scheduler already knows. The host is online from now on,
// in a session of the source's own, so it needs no hello.
std::unique_ptr<WorkSource> make_local_source(Store& store, Scheduler& scheduler, Lifecycle& lifecycle,
                                              const Limits& limits, const Worker& host);

}  // namespace trimus::coordinator
