#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <string>

#include "shared/program/settings_table.h"
#include "shared/text/units.h"

namespace trimus::worker {

// The `[workspaces]` table of worker.toml.
struct WorkspaceConfig {
  std::uint64_t max_size = 10 * kGiB;                    // Of one workspace, with its HOME.
  std::uint64_t max_result_size = 512 * kMiB;            // Of the patch, and of the artifacts together.
  std::chrono::seconds keep_for = std::chrono::days(7);  // From a conversation's latest turn.
  std::uint64_t max_kept_size = 20 * kGiB;               // Of all kept conversations together.
  std::uint64_t max_cache_size = 20 * kGiB;
  std::set<std::string> plain_http_hosts;  // Those that a git credential may reach without TLS.

  static SettingsTable<WorkspaceConfig> table();
};

}  // namespace trimus::worker
