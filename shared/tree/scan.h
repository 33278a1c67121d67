#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "shared/tree/directory.h"
#include "shared/tree/ignore_rules.h"

namespace trimus {

// What changes whenever a file does. A program can set a file's mtime, but not its ctime or its inode number.
struct Stamp {
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t mtime = 0;  // Both in nanoseconds.
  std::int64_t ctime = 0;
  std::uint32_t mode = 0;

  static Stamp of(const struct stat& status);
  bool operator==(const Stamp&) const = default;
};

struct Scanned {
  std::string path;
  Stamp stamp;
  std::uint64_t disk_size = 0;  // See disk_size_of().
  bool is_ignored = false;      // So is anything that is named `.git`.
  bool is_entered = false;      // For a directory. One that is neither ignored nor entered is unreadable.

  bool is_directory() const { return S_ISDIR(stamp.mode); }
};

// Each callback may be called on several threads at once.
struct ScanOptions {
  IgnoreRules rules;  // Those from outside the tree. Its own .gitignore files overrule them.
  // Asked about a file or directory that the rules ignore. One that is tracked is not ignored after all.
  std::function<bool(const std::string& path)> is_tracked = [](const std::string&) { return false; };
  // Asked about an ignored directory, which is otherwise listed without its content.
  std::function<bool(const std::string& path)> must_enter = [](const std::string&) { return false; };
  Directory::Access access = Directory::Access::leave;
  Checkpoint checkpoint = [] {};
};

inline constexpr std::size_t kMaxScanned = 1'000'000;

// All in `root`, in the order of the paths' bytes. It reads no file but .gitignore, and follows no link.
// Throws archive::TooLarge past kMaxScanned or kMaxDepth.
std::vector<Scanned> scan_tree(const Directory& root, const ScanOptions& options);

// The disk that an entry takes, shared among its hard links. Even an empty file takes an inode.
std::uint64_t disk_size_of(const struct stat& status);

}  // namespace trimus
