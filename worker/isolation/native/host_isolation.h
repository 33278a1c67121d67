#pragma once

#include <memory>

#include "worker/isolation/native/launched_run.h"

namespace trimus::worker {

// Runs a task as a plain process of the worker's account. It confines nothing but the limits that are asked.
std::unique_ptr<Isolation> make_host_isolation(std::shared_ptr<const LaunchFacilities> facilities);

}  // namespace trimus::worker
