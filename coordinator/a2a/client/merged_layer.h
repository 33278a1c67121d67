#pragma once

#include "coordinator/offhost/job.h"

namespace trimus::coordinator {

// One layer with the tree that `digests` describe, and none of the content that a later one replaces. The
// same layers give the same bytes. Throws PeerError.
UniqueFd merge_layers(Job& job, const std::vector<std::string>& digests);

}  // namespace trimus::coordinator
