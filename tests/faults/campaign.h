#pragma once

#include <filesystem>

#include "tests/faults/fleet.h"

namespace trimus::faults {

// Carries out a seed's plan on a new fleet, lets that come to rest, and returns what was seen. It judges
// nothing, but throws if a daemon ends by itself or a call gets an answer that no fault explains. Needs root
// and Docker.
History run_campaign(const Scale& scale, const std::filesystem::path& logs = {});

// The end of that, for a history that has what the client and the harness saw. It stops the fleet.
void finish_history(Fleet& fleet, const std::set<std::string>& warm_up, History& history);

}  // namespace trimus::faults
