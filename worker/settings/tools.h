#pragma once

#include <string>

#include "shared/os/environment.h"
#include "worker/settings/sandbox_config.h"

namespace trimus::worker {

// For `--tool`: adds to `sandbox` what it takes to run this program of the host's, as `environment` finds it.
// That is its installation, and its interpreter's. A directory that serves other ends too, such as a home or
// ~/.local, gives only the program's own file. Throws InvalidInput.
void add_tool(SandboxConfig& sandbox, const std::string& program, const Environment& environment);

}  // namespace trimus::worker
