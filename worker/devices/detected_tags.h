#pragma once

#include <string>
#include <string_view>

#include "shared/model/placement.h"
#include "shared/os/environment.h"
#include "worker/settings/cli_config.h"

namespace trimus::worker {

// `gpu=h100-80gb-hbm3` for "NVIDIA H100 80GB HBM3".
std::string gpu_tag(std::string_view model);

// `name=VERSION`, from the output of `--version`, or the bare name if that has none.
std::string version_tag(std::string_view name, std::string_view output);

// What a host with these adapters and GPUs is. It runs each agent CLI that an adapter offers, for a bounded
// time.
TagSet detect_tags(const HostProfile& profile, const ClisConfig& clis, const Environment& worker);

}  // namespace trimus::worker
