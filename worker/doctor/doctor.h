#pragma once

#include <filesystem>
#include <vector>

#include "shared/model/finding.h"
#include "shared/os/unique_fd.h"
#include "worker/host/host_context.h"
#include "worker/isolation/catalog/isolations.h"
#include "worker/settings/config.h"

namespace trimus::worker {

// Proves the isolations of the worker that has this TRIMUS_HOME. While one exists, no other doctor and no
// starting worker with that home gets past its own constructor. One thread uses it.
class Doctor {
 public:
  // Waits for its turn. Throws std::system_error.
  explicit Doctor(const std::filesystem::path& home);

  // The environment to make the isolations with: it has a variable that no run may come to see.
  static Environment marked(Environment environment);

  // Examines each isolation and network that `config` enables, all at once. It leaves nothing behind. The
  // pull of a missing sandbox.image is given up when `stop_fd` is readable. If the host accepts images, a
  // sandbox is also examined on `image`, or else on an empty one.
  std::vector<Finding> diagnose(const WorkerConfig& config, const HostContext& host,
                                const Isolations& isolations, Egress& egress, int stop_fd,
                                const std::optional<std::string>& image = {}) const;

  // A running worker owns its egress network, so only it can examine that. It leaves its findings here.
  void keep(const std::vector<Finding>& findings, const WorkerConfig& config) const;
  // Nothing unless they were kept by a worker with the same egress network.
  std::vector<Finding> recall(const WorkerConfig& config) const;

 private:
  std::filesystem::path directory_;
  UniqueFd turn_;
};

}  // namespace trimus::worker
