#pragma once

#include <filesystem>
#include <vector>

#include "worker/isolation/isolation.h"

namespace trimus::worker {

// The mounts and links that show the image in `root` to a sandbox, which then mounts `others` and its own
// file systems. bubblewrap follows links while it can still reach the host, so none of the image's is left on
// the way to any of those. Throws InvalidInput if that takes too many mounts.
ImageRoot lay_out_image(const std::filesystem::path& root, const std::vector<Mount>& others);

}  // namespace trimus::worker
