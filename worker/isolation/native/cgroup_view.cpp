#include "worker/isolation/native/cgroup_view.h"

#include <algorithm>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/isolation/kernel_file.h"
#include "worker/isolation/sandbox_policy.h"

namespace trimus::worker {
namespace {

constexpr const char* kCgroupRoot = "/sys/fs/cgroup";

}  // namespace

CgroupView::CgroupView(const CgroupParent& parent) : parent_(parent) {
  if (parent.paths().v2) return;
  for (const std::string& line : split(read_kernel_file("/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = split(fields[1], ',');
    for (const char* name : {"memory", "cpu", "cpuacct", "cpuset"}) {
      if (std::ranges::count(controllers, name) == 0) continue;
      // A container may have only its own cgroup mounted.
      const fs::path top = fs::path(kCgroupRoot) / name;
      const fs::path own = top / fs::path(fields[2]).relative_path();
      std::error_code absent;
      if (fs::exists(top, absent)) hierarchies_[name] = fs::canonical(fs::exists(own, absent) ? own : top);
      break;
    }
  }
}

std::vector<Mount> CgroupView::mounts(const std::string& name, const ResourceLimits& limits) const {
  std::vector<Mount> mounts;
  std::map<std::string, fs::path> others = hierarchies_;
  const auto show = [&](bool is_limited, Controller controller, const char* hierarchy) {
    if (!is_limited || !parent_.has(controller)) return;
    mounts.push_back({parent_.paths().directories.at(controller) / (parent_.prefix() + name),
                      parent_.paths().v2 ? fs::path(kCgroupRoot) : fs::path(kCgroupRoot) / hierarchy});
    others.erase(hierarchy);
  };
  show(limits.memory.has_value(), Controller::memory, "memory");
  if (mounts.empty() || !parent_.paths().v2) show(limits.cpus.has_value(), Controller::cpu, "cpu");
  if (mounts.empty()) return mounts;
  // Java ignores every limit unless all four are in its list of mounts. The run shares these with the worker,
  // and they would show other runs, so it cannot enter them.
  for (const auto& [hierarchy, directory] : others)
    mounts.push_back({directory, fs::path(kClosedDirectory) / hierarchy});
  return mounts;
}

std::map<fs::path, std::string> CgroupView::made_up_files(std::uint64_t memory) {
  std::map<fs::path, std::string> files;
  for (const char* name :
       {"memory.max", "memory.high", "memory/memory.limit_in_bytes", "memory/memory.soft_limit_in_bytes"})
    files[fs::path(kCgroupRoot) / name] = std::to_string(memory) + '\n';
  return files;
}

}  // namespace trimus::worker
