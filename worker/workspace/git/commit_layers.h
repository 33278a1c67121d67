#pragma once

#include <string>
#include <vector>

#include "worker/workspace/cache/source.h"
#include "worker/workspace/git/context.h"

namespace trimus::worker {

// The layers that hold the files of these commits, each in its directory. The first is the top's, and each
// has its mirror as its one item of `objects`. They are a whole layer, and perhaps a difference from it.
std::vector<StoredLayer> layers_of_commits(const GitContext& context, const std::vector<History>& histories);

// The paths of the files that are Git LFS pointers, in a source with such layers.
std::vector<std::string> lfs_pointers_in(const Source& source);

}  // namespace trimus::worker
