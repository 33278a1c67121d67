#pragma once

#include <future>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/model/finding.h"
#include "worker/devices/gpu_pool.h"
#include "worker/devices/gpu_survey.h"
#include "worker/host/host_context.h"
#include "worker/isolation/isolation.h"
#include "worker/isolation/launcher.h"

namespace trimus::worker {

// How a run comes by its GPUs.
enum class GpuRoute { host, native, container };

// A host's GPUs: which it offers, which isolations can pass them on, and who has each. Any thread may call
// it.
class Gpus {
 public:
  // Surveys them, and changes nothing. `account` is whom a root worker's sandboxes run as.
  Gpus(GpuConfig config, const HostContext& host, std::optional<Account> account);

  const GpuSurvey& survey() const { return survey_; }
  // A row for the survey, unless this is no GPU host.
  std::optional<Finding> finding() const;
  // A row that says whether the route works. Nothing if no GPU is offered, or it needs nothing.
  std::optional<Finding> finding(GpuRoute route) const;

  std::set<std::string> stuck() { return pool_.stuck(); }
  // Waits for up to gpus.wait_seconds. Throws RunRefused.
  std::unique_ptr<GpuPool::Lease> take(GpuPool::Request request);
  // What an isolation needs to give a run these. Throws RunRefused if a device has gone.
  GpuAccess access_to(const GpuPool::Lease& lease, GpuRoute route) const;

 private:
  Finding container_finding() const;
  std::vector<Mount> nodes_present(const std::vector<Gpu>& gpus) const;
  void add_native_files(const std::vector<Gpu>& gpus, GpuAccess& access) const;

  const GpuConfig config_;
  const HostContext host_;
  const std::optional<Account> account_;
  const GpuSurvey survey_;
  std::vector<Mount> libraries_;
  std::string library_fault_;
  std::shared_future<std::string> docker_version_;  // Asked for on first use.
  GpuPool pool_;
};

}  // namespace trimus::worker
