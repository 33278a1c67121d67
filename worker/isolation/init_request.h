#pragma once

#include <filesystem>
#include <string>

#include "worker/isolation/init/protocol/messages.h"
#include "worker/isolation/isolation.h"
#include "worker/isolation/verdict.h"

namespace trimus::worker {

// What a confined run needs, going by what it can reach of the host's files.
init::ModeGuard mode_guard_for(const Launch& launch);

// How many threads the init of a confined run has. They do not count against the task's `pids_limit`.
unsigned init_threads(const Launch& launch);

// These two throw RunRefused for a launch that no init could execute. The strings go with an init::Request.
std::string request_strings(const Launch& launch, const std::filesystem::path& directory);
RunTerms terms_of(const Launch& launch, std::string missing_program_remedy);

}  // namespace trimus::worker
