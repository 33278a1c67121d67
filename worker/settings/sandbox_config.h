#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/model/ids.h"
#include "shared/program/settings_table.h"
#include "shared/text/units.h"

namespace trimus::worker {

enum class SandboxRuntime { native, docker };

// One entry of `sandbox.images`.
struct ImageRule {
  enum class Source { registry, directory, engine };

  std::string pattern;
  std::set<CompanyId> companies;  // With none, all of the worker's.
  Source source = Source::registry;
  std::filesystem::path directory;
};

// The `[sandbox]` table of worker.toml.
struct SandboxConfig {
  std::vector<std::filesystem::path> read_only_paths;
  std::vector<std::filesystem::path> path;  // Goes in front of the sandbox's PATH.
  std::string user;  // Whom a root worker's sandboxes run as. Empty for ids that no account has.
  SandboxRuntime runtime = SandboxRuntime::native;
  std::optional<std::string>
      image;  // For the docker runtime. Unset, the one from install/sandbox.Dockerfile.
  std::vector<ImageRule> images;
  std::chrono::seconds image_refresh{300};
  std::uint64_t max_image_size = 32 * kGiB;
  std::uint64_t image_cache_size = 64 * kGiB;

  static SettingsTable<SandboxConfig> table();
};

// A path as worker.toml has it, made normal. Throws InvalidInput for a relative one.
std::filesystem::path absolute_path(const std::string& text);

// A list of absolute paths that will be joined with colons. Throws InvalidInput.
std::vector<std::filesystem::path> read_search_path(const Field& field);

// Why no run may be given this path, going by its name.
std::optional<std::string> path_objection(const std::filesystem::path& path);

// For `--tool`: adds to `sandbox` what it takes to run this program of the host's, as `environment` finds it.
// That is its installation, and its interpreter's. A directory that serves other ends too, such as a home or
// ~/.local, gives only the program's own file. Throws InvalidInput.
void add_tool(SandboxConfig& sandbox, const std::string& program, const Environment& environment);

}  // namespace trimus::worker
