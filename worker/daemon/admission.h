#pragma once

#include <set>
#include <string>
#include <vector>

#include "shared/model/placement.h"
#include "worker/daemon/processors.h"
#include "worker/devices/devices.h"
#include "worker/host/host_context.h"
#include "worker/isolation/catalog/isolations.h"
#include "worker/settings/config.h"

namespace trimus::worker {

// The terms on which this host runs one task.
struct AdmittedRun {
  Isolation& isolation;
  ResourceLimits limits;
  std::optional<std::uint64_t> watched_memory;  // As in Launch.
  Processors::Hold processors;
  ClisConfig clis;                   // With the coordinator's guardrails too.
  std::vector<std::string> notices;  // For the submitter.
};

// The host's last word: what it advertises, and what it lets through. Any thread may call it.
class Admission {
 public:
  // Offers no adapter or network that doctor has found broken. All that it is given by reference must outlive
  // it.
  Admission(const WorkerConfig& config, const HostContext& host, std::set<CompanyId> companies,
            const Isolations& isolations, std::vector<Finding> findings = {});

  // Without the GPUs and volumes, which can change.
  const HostProfile& profile() const { return profile_; }
  // With them, as they are now.
  HostProfile advertisement() const;
  // Takes from a profile the adapters that the coordinator's guardrails forbid.
  void restrict(HostProfile& profile, const Guardrails& guardrails) const;
  const WorkerConfig& config() const { return config_; }
  const Devices& devices() const { return devices_; }

  // Throws RunRefused for a task that the profile does not cover, whatever the coordinator thought. A
  // `remote` task becomes one of the default adapter.
  AdmittedRun admit(const CompanyId& company, TaskSpec& spec, const Guardrails& guardrails = {}) const;

 private:
  const WorkerConfig& config_;
  const Environment& environment_;
  const Isolations& isolations_;
  std::set<CompanyId> companies_;
  Devices devices_;
  HostProfile profile_;
  mutable Processors processors_{Processors::of_worker()};
};

}  // namespace trimus::worker
