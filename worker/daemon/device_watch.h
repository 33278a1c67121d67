#pragma once

#include <stop_token>

#include "worker/daemon/admission.h"
#include "worker/link/link.h"

namespace trimus::worker {

// Logs the state of the GPUs and volumes, and tells the coordinator when one can no longer be used or can be
// again, so that tasks wait or go elsewhere instead of failing here. Returns at the stop or a dismissal.
void device_watch_loop(const Admission& admission, Link& link, const std::stop_token& stop);

}  // namespace trimus::worker
