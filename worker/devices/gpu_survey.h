#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/os/environment.h"
#include "worker/settings/device_config.h"

namespace trimus::worker {

// Which GPUs a worker offers.
struct GpuSurvey {
  std::vector<Gpu> offered;
  std::vector<std::string> left_out;  // Each a UUID and the cause.
  // If there is a fault, nothing is offered.
  std::string fault;
  std::string remedy;
  bool is_gpu_host = false;  // It may have GPUs, offered or not.
};

// The GPUs in the output of `nvidia-smi -q`, in its order. Its CSV form lacks the minor number. One that the
// driver has lost has no `uuid`.
std::vector<Gpu> parse_gpu_report(std::string_view report);

// Asks nvidia-smi unless `config` lists the devices, and takes no longer than `config` allows.
GpuSurvey survey_gpus(const GpuConfig& config, const Environment& worker);

}  // namespace trimus::worker
