#include "worker/isolation/processes.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <map>
#include <string>
#include <thread>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

// Empty if the process has ended.
UniqueFd open_living(const Process& process) {
  UniqueFd pidfd(static_cast<int>(::syscall(SYS_pidfd_open, process.pid, 0)));
  // Checked after opening: if the pid still names our process now, so does the descriptor.
  const std::optional<Process> now = find_process(process.pid);
  if (!pidfd || !now || now->started != process.started) return {};
  if (wait_readable({pidfd.get()}, Deadline::min())) return {};
  return pidfd;
}

}  // namespace

std::optional<Process> find_process(pid_t pid) {
  constexpr std::size_t kParentField = 2;
  constexpr std::size_t kStartField = 20;
  const std::string stat = read_kernel_file("/proc/" + std::to_string(pid) + "/stat");
  // The name before these fields may hold anything, parentheses included.
  const std::size_t name_end = stat.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = split(std::string_view(stat).substr(name_end), ' ');
  if (fields.size() <= kStartField) return std::nullopt;
  return Process{pid, std::stoi(fields[kParentField]), std::stoull(fields[kStartField])};
}

std::string environment_of(const Process& process) {
  const fs::path directory = fs::path("/proc") / std::to_string(process.pid);
  const Deadline deadline = Clock::now() + std::chrono::seconds(1);
  for (;;) {
    std::string variables = read_kernel_file(directory / "environ");
    // Kernel threads and zombies have no program.
    std::error_code hidden;
    if (!variables.empty() || !fs::exists(directory / "exe", hidden) || Clock::now() > deadline)
      return variables;
    // In the middle of an exec, the arguments are missing too.
    const bool has_arguments = !read_kernel_file(directory / "cmdline").empty();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (has_arguments) return read_kernel_file(directory / "environ");
  }
}

std::vector<Process> process_trees(const std::function<bool(const Process&)>& is_root) {
  std::vector<Process> found;
  std::multimap<pid_t, Process> others_by_parent;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    pid_t pid = 0;
    std::from_chars(name.data(), name.data() + name.size(), pid);
    const std::optional<Process> process = pid > 0 ? find_process(pid) : std::nullopt;
    if (!process) continue;
    if (is_root(*process)) {
      found.push_back(*process);
    } else {
      others_by_parent.emplace(process->parent, *process);
    }
  }
  for (std::size_t next = 0; next < found.size(); ++next) {
    const Process parent = found[next];
    const auto [first, last] = others_by_parent.equal_range(parent.pid);
    for (auto child = first; child != last; ++child) {
      // An older process is the child of an earlier holder of this pid.
      if (child->second.started >= parent.started) found.push_back(child->second);
    }
    others_by_parent.erase(first, last);
  }
  return found;
}

std::vector<Process> descendants_of(pid_t ancestor) {
  return process_trees([&](const Process& process) { return process.parent == ancestor; });
}

bool signal_pidfd(int pidfd, int signal) noexcept {
  return ::syscall(SYS_pidfd_send_signal, pidfd, signal, nullptr, 0) == 0;
}

void signal_processes(const std::vector<Process>& processes, int signal) {
  for (const Process& process : processes) {
    if (const UniqueFd pidfd = open_living(process)) signal_pidfd(pidfd.get(), signal);
  }
}

bool end_processes(const std::function<std::vector<Process>()>& find) {
  for (;;) {
    std::vector<Process> killed;
    bool refused = false;
    for (const Process& process : find()) {
      const UniqueFd pidfd = open_living(process);
      if (!pidfd) continue;
      if (signal_pidfd(pidfd.get(), SIGKILL) || errno != EPERM) {
        killed.push_back(process);
      } else {
        refused = true;
      }
    }
    if (killed.empty()) return !refused;
    // For each, since `find` may no longer know a process that is halfway gone.
    for (const Process& process : killed) {
      if (const UniqueFd pidfd = open_living(process)) wait_readable({pidfd.get()});
    }
  }
}

// The kernel keeps the ambient set within the inheritable one, so this empties both.
void clear_inherited_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  checked(::syscall(SYS_capget, &header, sets.data()), "read capabilities");
  for (auto& set : sets) set.inheritable = 0;
  checked(::syscall(SYS_capset, &header, sets.data()), "clear capabilities");
}

}  // namespace trimus::worker
