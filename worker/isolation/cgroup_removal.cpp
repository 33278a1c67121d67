#include "worker/isolation/cgroup_removal.h"

#include <cerrno>
#include <set>
#include <thread>

#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/time/clock.h"
#include "worker/isolation/kernel_file.h"
#include "worker/isolation/processes.h"

namespace trimus::worker {
namespace {

std::vector<Process> members_of(const fs::path& directory) {
  const auto listed = [&] { return split(trim(read_kernel_file(directory / "cgroup.procs")), '\n'); };
  std::vector<Process> members;
  for (const std::string& pid : listed()) {
    if (const auto process = pid.empty() ? std::nullopt : find_process(std::stoi(pid))) {
      members.push_back(*process);
    }
  }
  // A pid may have passed to another process between the listing and the look at it.
  const std::vector<std::string> again = listed();
  const std::set<std::string> still(again.begin(), again.end());
  std::erase_if(members,
                [&](const Process& process) { return !still.contains(std::to_string(process.pid)); });
  return members;
}

}  // namespace

std::vector<fs::path> child_cgroups(const fs::path& directory) {
  std::vector<fs::path> children;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, gone)) {
    if (entry.is_directory(gone)) children.push_back(entry.path());
  }
  return children;
}

void remove_cgroup(const fs::path& directory) {
  using namespace std::chrono_literals;
  const auto removed = [&] { return ::rmdir(directory.c_str()) == 0 || errno == ENOENT; };
  const Deadline deadline = Clock::now() + 10s;
  while (!removed()) {
    if (errno != EBUSY || Clock::now() > deadline) throw_errno("remove the cgroup", directory.native());
    end_processes([&] { return members_of(directory); });
    for (const fs::path& child : child_cgroups(directory)) remove_cgroup(child);
    // Only after a crash: a dying process leaves the list before it leaves the cgroup, and v1 has no event
    // for the latter.
    if (!removed()) std::this_thread::sleep_for(1ms);
  }
}

}  // namespace trimus::worker
