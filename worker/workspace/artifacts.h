#pragma once

#include <string>
#include <vector>

#include "worker/workspace/trees.h"

namespace trimus::worker {

struct Artifacts {
  std::vector<std::string> paths;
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

}  // namespace trimus::worker
