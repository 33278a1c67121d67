#include "worker/isolation/cgroup_parent.h"

#include <algorithm>
#include <vector>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

constexpr std::pair<Controller, const char*> kControllers[] = {
    {Controller::pids, "pids"}, {Controller::memory, "memory"}, {Controller::cpu, "cpu"}};

bool lists(std::string_view list, char separator, std::string_view word) {
  return std::ranges::count(split(trim(list), separator), word) > 0;
}

// An empty `controller` stands for the v2 hierarchy, as it does in the file.
std::optional<fs::path> own_path(std::string_view membership, std::string_view controller) {
  for (const std::string& line : split(membership, '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || !lists(fields[1], ',', controller)) continue;
    return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return std::nullopt;
}

// mountinfo writes a space or a backslash as three octal digits.
std::string unescape(std::string text) {
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos && at + 3 < text.size(); ++at) {
    text.replace(at, 4, 1, static_cast<char>(std::stoi(text.substr(at + 1, 3), nullptr, 8)));
  }
  return text;
}

std::optional<fs::path> own_directory(std::string_view membership, std::string_view mountinfo,
                                      std::string_view controller) {
  const std::optional<fs::path> own = own_path(membership, controller);
  if (!own) return std::nullopt;
  for (const std::string& line : split(mountinfo, '\n')) {
    // ID PARENT DEVICE ROOT MOUNTPOINT OPTIONS... - TYPE SOURCE OPTIONS
    const std::vector<std::string> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists(fields.back(), ',', controller)) {
      continue;
    }
    // A container may have only a subtree mounted.
    const fs::path below = own->lexically_relative(unescape(fields[3]));
    if (below.empty() || *below.begin() == "..") continue;
    return below == "." ? fs::path(unescape(fields[4])) : unescape(fields[4]) / below;
  }
  return std::nullopt;
}

bool is_writable(const fs::path& path) { return ::access(path.c_str(), W_OK) == 0; }

bool host_has_swap() { return std::ranges::count(read_kernel_file("/proc/swaps"), '\n') > 1; }

}  // namespace

CgroupPaths locate_cgroup(std::string_view membership, std::string_view mountinfo) {
  CgroupPaths paths;
  for (const auto& [controller, name] : kControllers) {
    if (auto directory = own_directory(membership, mountinfo, name))
      paths.directories[controller] = *directory;
  }
  if (!paths.directories.empty()) return paths;
  if (const auto directory = own_directory(membership, mountinfo, "")) {
    paths.v2 = true;
    for (const auto& [controller, name] : kControllers) paths.directories[controller] = *directory;
  }
  return paths;
}

CgroupParent::CgroupParent(const WorkerId& worker)
    : prefix_("trimus-" + worker.str() + "-"),
      paths_(locate_cgroup(read_kernel_file("/proc/self/cgroup"), read_kernel_file("/proc/self/mountinfo"))) {
  std::erase_if(paths_.directories, [](const auto& entry) { return !is_writable(entry.second); });
  if (!paths_.v2 || paths_.directories.empty()) return;
  try {
    prepare_v2();
  } catch (const std::exception& error) {
    log::info("not using cgroups: {}", error.what());
    leave_leaf();
    paths_.directories.clear();
  }
}

CgroupParent::~CgroupParent() { leave_leaf(); }

void CgroupParent::prepare_v2() {
  const fs::path own = paths_.directories.begin()->second;
  const std::string offered = read_kernel_file(own / "cgroup.controllers");
  std::vector<std::string> enable;
  for (const auto& [controller, name] : kControllers) {
    if (lists(offered, ' ', name)) {
      enable.push_back(std::string("+") + name);
    } else {
      paths_.directories.erase(controller);
    }
  }
  if (enable.empty()) return;

  // The hierarchy's root, which alone has no type, may hold processes beside its children.
  if (fs::exists(own / "cgroup.type")) {
    if (trim(read_kernel_file(own / "cgroup.procs")) != std::to_string(::getpid())) {
      throw std::runtime_error(
          own.string() + " holds other processes; start the worker in a systemd unit with Delegate=yes");
    }
    leaf_ = own / (prefix_ + "worker");
    fs::create_directory(leaf_);
    write_kernel_file(leaf_ / "cgroup.procs", "0");
  }
  write_kernel_file(own / "cgroup.subtree_control", join(enable, " "));

  // Without swap accounting a run could pass its memory limit by swapping.
  if (!leaf_.empty() && host_has_swap() && !fs::exists(leaf_ / "memory.swap.max")) {
    paths_.directories.erase(Controller::memory);
  }
}

void CgroupParent::leave_leaf() noexcept {
  if (leaf_.empty()) return;
  try {
    write_kernel_file(leaf_.parent_path() / "cgroup.subtree_control", "-pids -memory -cpu");
    write_kernel_file(leaf_.parent_path() / "cgroup.procs", "0");
    fs::remove(leaf_);
  } catch (const std::exception& error) {
    log::warn("cannot restore the worker's cgroup: {}", error.what());
  }
  leaf_.clear();
}

}  // namespace trimus::worker
