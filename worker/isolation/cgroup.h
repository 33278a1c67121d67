#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "shared/model/resource_limits.h"
#include "worker/isolation/cgroup_parent.h"
#include "worker/isolation/init/protocol/messages.h"

namespace trimus::worker {

struct CgroupSetting {
  Controller controller;
  std::string file;
  std::string value;
  bool about_swap = false;  // The file is absent from a kernel that does not account for swap.
};

// In the order of writing. The run's `supervisors` share its cgroup, and are not counted against
// `pids_limit`.
std::vector<CgroupSetting> cgroup_settings(const ResourceLimits& limits, unsigned supervisors, bool v2);

// One run's cgroup. The destructor kills what is in it and removes it.
class Cgroup {
 public:
  // With no limits it only keeps track of the run's processes, if `parent` can. Throws RunRefused if a limit
  // has no controller, and std::system_error.
  Cgroup(const CgroupParent& parent, const std::string& name, const ResourceLimits& limits,
         unsigned supervisors);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup() { remove(); }

  bool v2() const { return paths_.v2; }
  std::vector<std::filesystem::path> directories() const;
  init::CgroupEvents events() const;
  void remove() noexcept;

 private:
  std::uint64_t counter(Controller controller, const char* file, const std::string& key) const;

  CgroupPaths paths_;
};

// Removes each of this worker's cgroups whose name starts with `name_start`. A failure is logged.
void remove_cgroups(const CgroupParent& parent, const std::string& name_start);

}  // namespace trimus::worker
