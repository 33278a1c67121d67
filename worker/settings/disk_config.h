#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "shared/program/settings_table.h"

namespace trimus::worker {

// The `[disk]` table of worker.toml. A floor that is unset follows the size of each file system.
struct DiskConfig {
  std::optional<std::uint64_t> min_free_space;
  std::optional<std::uint64_t> min_free_inodes;
  std::vector<std::filesystem::path> paths;  // Watched as well as those under TRIMUS_HOME.

  static SettingsTable<DiskConfig> table();
};

}  // namespace trimus::worker
