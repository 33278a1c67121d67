#include "tests/faults/census.h"

#include <fmt/core.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <set>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "tests/support/test_image.h"
#include "worker/isolation/cgroup_removal.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::faults {
namespace {

fs::path proc(pid_t pid) { return fs::path("/proc") / std::to_string(pid); }

std::string without_ids(std::string name) {
  constexpr std::size_t kShortestId = 12;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const std::size_t end = std::min(name.find_first_not_of("0123456789abcdef", at), name.size());
    if (end - at >= kShortestId) name.replace(at, end - at, "*");
  }
  return name;
}

void count(Census& census, std::string_view kind, const std::string& host, const std::string& name) {
  ++census[fmt::format("{} of {}: {}", kind, host, without_ids(name))];
}

void count_processes(Census& census, const Territory& territory) {
  const pid_t self = ::getpid();
  const auto is_root = [&](const worker::Process& process) {
    return process.parent == self ? !territory.bystanders.contains(process.pid)
                                  : has_argument(process, territory.marker);
  };
  for (const worker::Process& process : worker::process_trees(is_root)) {
    // An orphan that has ended is ours to reap, and no fault of its first parent. Other zombies are.
    if (process.parent == self && worker::read_kernel_file(proc(process.pid) / "cmdline").empty()) continue;
    const std::string name = worker::read_kernel_file(proc(process.pid) / "comm");
    if (!name.empty()) count(census, "process", "the fleet", std::string(trim(name)));
  }
}

std::string protocol_of(const fs::path& socket) {
  std::array<char, 64> name{};
  ::getxattr(socket.c_str(), "system.sockprotoname", name.data(), name.size() - 1);
  return name.data();
}

// A worker keeps what it has finished making there, and bounds it by itself.
bool is_in_cache(const fs::path& item) {
  std::error_code gone;
  return fs::exists(item / ".ready", gone);
}

void count_descriptors(Census& census, const std::string& host, pid_t pid) {
  std::set<std::string> sockets;  // A client holds each of its connections twice.
  std::set<std::string> cached;   // A ready checkout keeps its layers open.
  for (const fs::directory_entry& entry : fs::directory_iterator(proc(pid) / "fd")) {
    std::error_code closed;
    std::string target = fs::read_symlink(entry, closed);
    if (target.ends_with("/layer") && is_in_cache(fs::path(target).parent_path()) &&
        cached.insert(target).second)
      continue;
    if (target.starts_with("socket:")) {
      if (!sockets.insert(target).second) continue;
      target = protocol_of(entry);
    }
    if (target.starts_with("pipe:")) target = "pipe";
    // Each start of a daemon writes to files with new names.
    if (entry.path().filename() == "1" || entry.path().filename() == "2") target = "its output";
    if (!target.empty()) count(census, "descriptor", host, fs::path(target).filename());
  }
}

void count_files(Census& census, const std::string& host, const fs::path& root, const fs::path& directory) {
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, gone)) {
    // The checker holds blobs to their records.
    if (entry.path().filename() == "trimus.db-blobs" || is_in_cache(entry)) continue;
    count(census, "file", host, entry.path().lexically_relative(root));
    if (entry.is_directory(gone) && !entry.is_symlink(gone)) count_files(census, host, root, entry);
  }
}

void find_cgroups(const fs::path& directory, const std::string& prefix, std::vector<fs::path>& found) {
  for (const fs::path& child : worker::child_cgroups(directory)) {
    if (fs::is_symlink(child)) continue;  // A second name of a v1 hierarchy.
    if (child.filename().native().starts_with(prefix)) {
      found.push_back(child);
    } else {
      find_cgroups(child, prefix, found);
    }
  }
}

}  // namespace

bool has_argument(const worker::Process& process, const std::string& argument) {
  return worker::read_kernel_file(proc(process.pid) / "cmdline").find('\0' + argument + '\0') !=
         std::string::npos;
}

std::vector<fs::path> cgroups_of(const std::string& worker_id) {
  std::vector<fs::path> found;
  find_cgroups("/sys/fs/cgroup", "trimus-" + worker_id + "-", found);
  return found;
}

Census take_census(const Territory& territory) {
  Census census;
  count_processes(census, territory);
  for (const auto& [host, pid] : territory.daemons) count_descriptors(census, host, pid);
  for (const auto& [host, directory] : territory.directories) count_files(census, host, directory, directory);
  for (const auto& [host, id] : territory.worker_ids) {
    for (const fs::path& cgroup : cgroups_of(id)) count(census, "cgroup", host, cgroup);
    if (!territory.has_containers) continue;
    for (const char* kind : {"container", "volume", "image"}) {
      if (const std::size_t found = test::docker_objects(kind, id).size(); found > 0)
        census[fmt::format("{} of {}", kind, host)] = found;
    }
  }
  return census;
}

std::vector<std::string> excess(const Census& found, const Census& allowed) {
  std::vector<std::string> lines;
  for (const auto& [thing, number] : found) {
    const std::size_t most = allowed.contains(thing) ? allowed.at(thing) : 0;
    if (number > most) lines.push_back(fmt::format("{} ({}, where {} may be)", thing, number, most));
  }
  return lines;
}

}  // namespace trimus::faults
