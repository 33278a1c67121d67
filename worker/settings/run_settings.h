#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "shared/text/units.h"

namespace trimus::worker {

// The settings of worker.toml that every run is supervised by.
struct RunSettings {
  std::chrono::seconds grace{10};  // From SIGTERM to SIGKILL.
  std::uint64_t max_log_size = 256 * kMiB;
  std::size_t max_denied_names = 1000;
};

}  // namespace trimus::worker
