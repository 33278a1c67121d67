#include "worker/isolation/cgroup.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "worker/isolation/cgroup_removal.h"
#include "worker/isolation/isolation.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

constexpr std::uint64_t kMostPids = 4'194'304;  // The kernel accepts no more.
constexpr long long kCpuPeriodMicroseconds = 100'000;
constexpr long long kLeastCpuQuota = 1000;

const char* setting_name(Controller controller) {
  if (controller == Controller::pids) return "pids_limit";
  return controller == Controller::memory ? "memory" : "cpus";
}

void remove_or_warn(const fs::path& directory) noexcept {
  try {
    remove_cgroup(directory);
  } catch (const std::exception& error) {
    log::warn("{}", error.what());
  }
}

}  // namespace

std::vector<CgroupSetting> cgroup_settings(const ResourceLimits& limits, unsigned supervisors, bool v2) {
  std::vector<CgroupSetting> settings;
  if (limits.pids_limit) {
    const std::uint64_t most = std::min(*limits.pids_limit, kMostPids - supervisors) + supervisors;
    settings.push_back({Controller::pids, "pids.max", std::to_string(most)});
  }
  if (limits.memory) {
    const std::string bytes = std::to_string(*limits.memory);
    if (v2) {
      settings.push_back({Controller::memory, "memory.max", bytes});
      settings.push_back({Controller::memory, "memory.swap.max", "0", true});
    } else {
      settings.push_back({Controller::memory, "memory.limit_in_bytes", bytes});
      settings.push_back({Controller::memory, "memory.memsw.limit_in_bytes", bytes, true});
      // Closes the way into swap where the file above is absent.
      settings.push_back({Controller::memory, "memory.swappiness", "0"});
    }
  }
  if (limits.cpus) {
    const std::string period = std::to_string(kCpuPeriodMicroseconds);
    const std::string quota =
        std::to_string(std::max(std::llround(*limits.cpus * kCpuPeriodMicroseconds), kLeastCpuQuota));
    if (v2) {
      settings.push_back({Controller::cpu, "cpu.max", quota + " " + period});
    } else {
      settings.push_back({Controller::cpu, "cpu.cfs_period_us", period});
      settings.push_back({Controller::cpu, "cpu.cfs_quota_us", quota});
    }
  }
  return settings;
}

Cgroup::Cgroup(const CgroupParent& parent, const std::string& name, const ResourceLimits& limits,
               unsigned supervisors)
    : paths_{.v2 = parent.paths().v2} {
  const auto use = [&](Controller controller) {
    if (!parent.has(controller)) {
      throw RunRefused({reason::kRefusedByHost,
                        fmt::format("this host cannot enforce `{}`, because its worker has no cgroup for it: "
                                    "leave it unset, or start the worker in a systemd unit with Delegate=yes",
                                    setting_name(controller))});
    }
    const fs::path directory = parent.paths().directories.at(controller) / (parent.prefix() + name);
    if (paths_.directories.emplace(controller, directory).second) fs::create_directory(directory);
    return directory;
  };
  try {
    if (parent.has(Controller::pids)) use(Controller::pids);
    for (const CgroupSetting& setting : cgroup_settings(limits, supervisors, paths_.v2)) {
      const fs::path file = use(setting.controller) / setting.file;
      if (!setting.about_swap || fs::exists(file)) write_kernel_file(file, setting.value);
    }
  } catch (...) {
    remove();
    throw;
  }
}

std::vector<fs::path> Cgroup::directories() const {
  std::set<fs::path> distinct;
  for (const auto& [controller, directory] : paths_.directories) distinct.insert(directory);
  return {distinct.begin(), distinct.end()};
}

std::uint64_t Cgroup::counter(Controller controller, const char* file, const std::string& key) const {
  const auto directory = paths_.directories.find(controller);
  if (directory == paths_.directories.end()) return 0;
  return std::stoull(line_after(read_kernel_file(directory->second / file), key + " ").value_or("0"));
}

init::CgroupEvents Cgroup::events() const {
  const std::uint64_t throttled = v2() ? counter(Controller::cpu, "cpu.stat", "throttled_usec")
                                       : counter(Controller::cpu, "cpu.stat", "throttled_time") / 1000;
  return {.oom_kills = counter(Controller::memory, v2() ? "memory.events" : "memory.oom_control", "oom_kill"),
          .refused_forks = counter(Controller::pids, "pids.events", "max"),
          .throttled = std::chrono::microseconds(throttled)};
}

void Cgroup::remove() noexcept {
  for (const fs::path& directory : directories()) remove_or_warn(directory);
  paths_.directories.clear();
}

void remove_cgroups(const CgroupParent& parent, const std::string& name_start) {
  for (const auto& [controller, directory] : parent.paths().directories) {
    for (const fs::path& child : child_cgroups(directory)) {
      if (child.filename().native().starts_with(parent.prefix() + name_start)) remove_or_warn(child);
    }
  }
}

}  // namespace trimus::worker
