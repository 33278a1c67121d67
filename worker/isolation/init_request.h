#pragma once

#include <filesystem>
#include <string>

#include "worker/isolation/explain_exit.h"
#include "worker/isolation/init/protocol/messages.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {

// What a confined run needs, going by what it can reach of the host's files.
init::ModeGuard mode_guard_for(const Launch& launch);

// How many threads the init of a confined run has. They do not count against the task's `pids_limit`.
unsigned init_threads(const Launch& launch);

// Throws RunRefused unless `confinement`, such as "sandbox", is given each limit that it always has.
void require_limits(const ResourceLimits& limits, const char* confinement);

// These two throw RunRefused for a launch that no init could execute. The first gives an init::Request and
// its strings.
std::string encode_request(const Launch& launch, const std::filesystem::path& directory,
                           init::ModeGuard mode_guard, init::OwnLimits own_limits = {});
ExitContext exit_context_of(const Launch& launch, std::string missing_program_remedy);

}  // namespace trimus::worker
