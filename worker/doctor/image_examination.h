#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "worker/doctor/examination.h"
#include "worker/host/host_context.h"
#include "worker/settings/config.h"

namespace trimus::worker {

struct ImageToExamine {
  std::filesystem::path directory;  // For its files, which are removed afterwards.
  std::optional<std::string> name;  // Unset for an empty image, which needs no network.
};

// Examines the subject `sandbox` as a task that names an image would have it.
std::vector<Finding> examine_on_image(Subject sandbox, const Surroundings& surroundings,
                                      const WorkerConfig& config, const HostContext& host,
                                      const ImageToExamine& image);

}  // namespace trimus::worker
