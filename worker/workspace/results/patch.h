#pragma once

#include <filesystem>

#include "worker/workspace/results/change_set.h"

namespace trimus::worker {

// Writes what `changes` delivers in the form of `git diff --binary`, having left out of it what would pass
// the size limit. mark_mergeable() must have seen it. It keeps files in the existing directory `scratch`.
void write_patch(ChangeSet& changes, layer::Hash hash, const std::filesystem::path& scratch,
                 const Collection& collection, int out);

}  // namespace trimus::worker
