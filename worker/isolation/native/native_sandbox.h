#pragma once

#include <memory>

#include "worker/isolation/native/launched_run.h"
#include "worker/settings/sandbox_config.h"

namespace trimus::worker {

class Egress;

// Confines a task with bubblewrap. It runs one sandbox to see that it can, and otherwise throws an exception
// that gives the cause and the remedy.
std::unique_ptr<Isolation> make_native_sandbox(std::shared_ptr<const LaunchFacilities> facilities,
                                               const SandboxConfig& config, Egress& egress);

// What to do about `failure`, given the content of each file under /proc/sys. Empty if nothing is known.
std::string sandbox_remedy(std::string_view failure,
                           const std::function<std::string(const char* setting)>& read_setting);

}  // namespace trimus::worker
