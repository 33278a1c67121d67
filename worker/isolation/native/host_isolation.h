#pragma once

#include <memory>

#include "worker/isolation/native/launched_run.h"

namespace trimus::worker {

// The worker's variables, less DATABASE_URL and its own TRIMUS_*, then the task's on top.
Environment host_run_environment(Environment worker, const Environment& task);

// Runs a task as a plain process of the worker's account. It confines nothing but the limits that are asked.
std::unique_ptr<Isolation> make_host_isolation(std::shared_ptr<const LaunchFacilities> facilities);

}  // namespace trimus::worker
