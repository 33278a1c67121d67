#pragma once

#include <vector>

#include "worker/workspace/git/process.h"
#include "worker/workspace/results/changes.h"

namespace trimus::worker {

// Reads these commits, with their changes and content, from a hostile repository. They must come parents
// first, and there must be one. Throws Oversize past `max_result_size`.
RunCommits read_commits(const GitContext& context, const GitPlace& place, const layer::ObjectId& first_commit,
                        const std::vector<layer::ObjectId>& ids);

}  // namespace trimus::worker
