#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "worker/workspace/results/changes.h"

namespace trimus::worker {

class Outbox;

struct Artifacts {
  std::vector<std::string> paths;
  std::vector<std::string> directories;   // Those that match, and in which nothing was found.
  std::vector<std::string> unmatched;     // Patterns.
  std::vector<std::string> repositories;  // Each `.git` that was passed over.
};

// In a pattern, `*`, `?` and `[...]` stay within a name, and `**` stands for any number of directories. A
// directory that matches brings all in it. A link is found but not followed; `.git` and special files are not
// found. Throws Oversize for more than an archive holds.
Artifacts find_artifacts(const Directory& files, const std::vector<std::string>& patterns,
                         const Checkpoint& checkpoint);

// Removes and returns those of `paths` that could not be in one tree with `others`, as they have the same
// name as one, or lie beneath or above it.
std::vector<std::string> remove_clashes(std::vector<std::string>& paths,
                                        const std::vector<std::string>& others);

// Attaches what `patterns` match in `files`, and the outbox's files, to the run's journal, and reports what
// is left out. `outbox` may be null, and `work` is if the run has no source. Returns the paths of the
// workspace that are delivered. Throws BadResult or Oversize.
std::set<std::string> collect_artifacts(const Directory& files, const std::filesystem::path& files_path,
                                        const std::vector<std::string>& patterns, const Outbox* outbox,
                                        const std::filesystem::path& outbox_path, const Work* work,
                                        const Collection& collection);

}  // namespace trimus::worker
