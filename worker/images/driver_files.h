#pragma once

#include <vector>

#include "worker/isolation/isolation.h"
#include "worker/settings/device_config.h"

namespace trimus::worker {

inline constexpr const char* kDriverLibraries = "/nvidia/lib";
inline constexpr const char* kDriverPrograms = "/nvidia/bin";

// The libraries of NVIDIA's driver that the host's linker knows, and nvidia-smi, for those two directories.
// They must match the host's kernel module, so no image can bring them. Throws std::runtime_error.
std::vector<Mount> find_driver_files(const GpuConfig& config, const Environment& worker);

}  // namespace trimus::worker
