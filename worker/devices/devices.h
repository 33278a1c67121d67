#pragma once

#include <ctime>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "shared/model/task_spec.h"
#include "shared/os/io.h"
#include "worker/devices/gpus.h"
#include "worker/devices/volumes.h"
#include "worker/host/host_context.h"
#include "worker/isolation/isolation.h"
#include "worker/run/run.h"
#include "worker/settings/config.h"

namespace trimus::worker {

// What a host has for tasks that ask: its GPUs and its volumes. Any thread may call it.
class Devices {
 public:
  // Examines them, and changes nothing. `companies` is empty for a host that has not joined.
  Devices(const WorkerConfig& config, const HostContext& host, std::set<CompanyId> companies);

  // For doctor. These rows name no adapter, and withhold only the GPUs or the volume that they are about.
  std::vector<Finding> findings() const;
  // Adds all that a run may be admitted for to a profile that has its adapters.
  HostProfile added_to(HostProfile profile) const;
  // Looks again at what can change. Then it adds them, less the GPUs that are stuck, and the rows.
  // Only for the worker itself, since another process would take its runs' GPUs for stuck.
  HostProfile advertised_in(const HostProfile& bare) const;
  // Set when a run is refused one of them.
  const EventFd& faulted() const { return faulted_; }

 private:
  friend class Equipment;

  GpuRoute route_of(Adapter adapter) const;

  const SandboxRuntime sandbox_runtime_;
  const std::optional<Account> account_;
  const std::unique_ptr<Gpus> gpus_;
  const Volumes volumes_;
  std::set<GpuRoute> routes_;
  const EventFd faulted_;
};

// The GPUs and volumes of one admitted run, used by its thread in the order below. All that it is given by
// reference must outlive it. The calls throw RunRefused.
class Equipment {
 public:
  using Notice = std::function<void(const std::string&)>;

  Equipment(const Devices& devices, const Run& run, const TaskSpec& spec, Notice notice);

  // Before the program is prepared, which may have to allow their use.
  void add_volumes(Launch& launch) const;
  // After that, so that no variable of the task's or the program's widens what the run sees. Each launch of
  // the run gets the same.
  void add_gpus(Launch& launch, Deadline deadline);
  // Once the run is finished. The destructor gives the GPUs back too.
  void give_back();

 private:
  const Devices& devices_;
  const Run& run_;
  const TaskSpec& spec_;
  Notice notice_;
  GpuRoute route_;
  timespec began_;
  std::unique_ptr<GpuPool::Lease> lease_;
};

}  // namespace trimus::worker
