#pragma once

#include <filesystem>
#include <vector>

#include "worker/isolation/isolation.h"
#include "worker/settings/cli_config.h"

namespace trimus::worker {

// Where an agent CLI is on this host, and how a confined run gets it.
struct Installation {
  std::filesystem::path program;
  std::vector<Mount> mounts;  // Read-only: its own files, and nothing that lies beside them.
  std::filesystem::path mounted_program;
};

// Looks anew each time, since the CLIs update themselves, and runs nothing. Throws RunRefused: cli_missing,
// or refused_by_host for a program that the allowlist does not name.
Installation find_installation(AgentCli cli, const CliConfig& config, const Environment& worker);

}  // namespace trimus::worker
