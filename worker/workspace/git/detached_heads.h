#pragma once

#include <string>

#include "worker/workspace/git/git.h"

namespace trimus::worker {

// The commits at which the `.git` in `directory` of a run's files left a detached HEAD, by checking out
// another or in a further worktree. It gives an id on each line, and some may name no object. What was
// amended, rebased or reset away is not among them.
std::string detached_heads(const GitContext& context, const RunRepository& run, const std::string& directory);

}  // namespace trimus::worker
