#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "worker/workspace/left_out.h"
#include "worker/workspace/repository.h"
#include "worker/workspace/trees.h"

namespace trimus::worker {

inline constexpr const char* kSnapshotBranch = "refs/heads/main";

// A file of a commit, in git's words.
struct TrackedFile {
  std::string mode;
  std::string id;
};
using TrackedFiles = std::map<std::string, TrackedFile>;

// `path` ends in a slash.
bool has_directory(const TrackedFiles& files, const std::string& path);

struct SnapshotRules {
  TrackedFiles tracked;           // What the base holds.
  std::set<std::string> skipped;  // These paths are left out without a word.
  // If set, other paths that .gitignore excludes are left out, and this new directory is used to tell which.
  std::optional<std::filesystem::path> ignore_scratch;
  // A larger file is left as the base has it.
  std::uint64_t largest_file = 0;
  Checkpoint checkpoint;
};

// Commits what is in `tree` to kSnapshotBranch of the empty `repository`. The worker reads the files and git
// is given only their bytes, so nothing in the tree can steer git or make it wait. A nested repository counts
// as its files. Returns what a commit could not hold.
std::vector<LeftOut> take_snapshot(const Directory& tree, const Repository& repository,
                                   const SnapshotRules& rules);

// For each path its new content, or nothing to remove it.
using Amendments = std::map<std::string, std::optional<TrackedFile>>;

// Makes `branch` a child of the commit `parent`, with those amendments.
void amend_commit(const Repository& repository, const std::string& parent, const Amendments& amendments,
                  const std::string& branch);

}  // namespace trimus::worker
