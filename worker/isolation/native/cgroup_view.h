#pragma once

#include <map>
#include <string>
#include <vector>

#include "worker/isolation/cgroup_parent.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {

// Shows a run its own cgroup, read-only, where Java, Node and Go look for their memory and processors.
class CgroupView {
 public:
  // `parent` must outlive it.
  explicit CgroupView(const CgroupParent& parent);

  // For the run whose Cgroup has this name and these limits. Some may lie in kClosedDirectory.
  std::vector<Mount> mounts(const std::string& name, const ResourceLimits& limits) const;

  // For a run whose memory no cgroup holds: the files in which Node and others would find such a limit.
  static std::map<std::filesystem::path, std::string> made_up_files(std::uint64_t memory);

 private:
  const CgroupParent& parent_;
  // On v1, the worker's own cgroup in each hierarchy that Java asks for, by its first controller.
  std::map<std::string, std::filesystem::path> hierarchies_;
};

}  // namespace trimus::worker
