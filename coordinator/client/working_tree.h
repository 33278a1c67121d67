#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "shared/os/environment.h"

namespace trimus::cli {

// What `--workspace DIR` sends, once a CredentialFilter has been over it: the tracked and untracked files
// that git does not ignore, as they are on disk, with those of submodules.
struct WorkingTree {
  struct File {
    std::string path;        // Relative to the directory.
    std::uint64_t size = 0;  // 0 for all but a regular file.
    bool is_chosen = false;  // Tracked, or included by name.

    std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
  };

  std::filesystem::path directory;
  std::string prefix;  // Its place within a repository, such as `services/api/`; else empty.
  std::vector<File> files;

  // Runs git, in `environment`. The directory need not be in a repository. Throws InvalidInput.
  static WorkingTree scan(const std::filesystem::path& directory, Environment environment);

  // Chooses a file, even an ignored one, or those in a directory that are not ignored. A relative path starts
  // at `directory`. Throws InvalidInput.
  void include(const std::string& path);

  std::uint64_t size() const;
  // The largest of the directory's own entries: `data/ (1.2 GiB), a.bin (30 MiB)`.
  std::string largest_entries() const;
  // The git command that applies a patch of this tree, from the current directory.
  std::string apply_command() const;
};

}  // namespace trimus::cli
