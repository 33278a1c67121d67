#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "shared/os/unique_fd.h"

// Errors are std::system_error, and name the path.
namespace trimus {

namespace fs = std::filesystem;

// By their names alone. A path contains itself.
bool contains(const fs::path& outer, const fs::path& inner);

// Adds O_CLOEXEC.
UniqueFd open_file(const fs::path& path, int flags, mode_t mode = 0600);

// A file in memory that holds `content`, positioned at its start.
UniqueFd memory_file(const char* name, std::string_view content);

std::string read_file(const fs::path& path, std::size_t max_bytes = std::size_t{64} << 20U);

// After a crash the file has either its old content or all of the new.
void replace_file(const fs::path& path, std::string_view content, mode_t mode = 0600);

// Makes the creation, renaming or removal of the directory's entries durable.
void sync_directory(const fs::path& directory);

// Creates missing parents too. Only the last component is made 0700, and only if it is new.
void make_private_directory(const fs::path& directory);

// An exclusive lock that lasts as long as the descriptor. Nothing if another process holds it.
std::optional<UniqueFd> try_lock_file(const fs::path& path);

// A new 0700 directory, removed with its content on destruction.
class TemporaryDirectory {
 public:
  explicit TemporaryDirectory(const fs::path& parent = fs::temp_directory_path());
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace trimus
