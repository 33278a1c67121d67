#include "worker/isolation/sandbox_policy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/egress/egress.h"
#include "worker/isolation/init/protocol/messages.h"

namespace trimus::worker {
namespace {

constexpr const char* kName = "sandbox";  // Of the user, the group and the host.
constexpr const char* kSystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
// nproc obeys the first, as do OpenMP, PyTorch and NumPy.
constexpr const char* kProcessorVariables[] = {"OMP_NUM_THREADS", "GOMAXPROCS", "PYTHON_CPU_COUNT",
                                               "PYTEST_XDIST_AUTO_NUM_WORKERS"};

}  // namespace

BubblewrapCall bubblewrap_call(const SandboxPolicy& policy) {
  BubblewrapCall call;
  const auto add = [&](std::initializer_list<std::string> words) {
    call.arguments.insert(call.arguments.end(), words);
  };
  const auto input = [&](const std::string& content) {
    const int fd = init::kProgramFd + 1 + static_cast<int>(call.inputs.size());
    call.inputs[fd] = content;
    return std::to_string(fd);
  };
  const auto bind = [&](const Mount& mount) {
    add({mount.writable ? "--bind" : "--ro-bind", mount.source, mount.target});
  };

  add({"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup"});
  add({"--disable-userns", "--cap-drop", "ALL", "--seccomp", input(policy.seccomp_filter)});
  add({"--uid", std::to_string(kSandboxId), "--gid", std::to_string(kSandboxId), "--hostname", kName});
  add({"--as-pid-1", "--die-with-parent", "--new-session", "--clearenv", "--chdir", "/"});
  add({"--proc", "/proc", "--dev", "/dev"});
  for (const Mount& device : policy.devices) add({"--dev-bind", device.source, device.target});
  if (policy.kernel_lists_keys) add({"--dev-bind", "/dev/null", "/proc/keys"});
  add({"--perms", "1777", "--size", std::to_string(policy.shm_size), "--tmpfs", "/dev/shm"});
  const auto tmp = std::ranges::find(policy.mounts, fs::path("/tmp"), &Mount::target);
  if (tmp == policy.mounts.end()) {
    add({"--perms", "1777", "--size", std::to_string(policy.tmp_size), "--tmpfs", "/tmp"});
  } else {
    bind(*tmp);
  }
  for (const auto& [path, target] : policy.links) add({"--symlink", target, path});
  for (const auto& [path, content] : policy.files) add({"--file", input(content), path});
  // After /tmp, which would otherwise cover a mount beneath it.
  for (const Mount& mount : policy.mounts) {
    if (mount.target != "/tmp") bind(mount);
  }
  if (std::ranges::any_of(policy.mounts,
                          [](const Mount& mount) { return contains(kClosedDirectory, mount.target); }))
    add({"--chmod", "0000", kClosedDirectory});
  // Both are otherwise writable, and as large as half of the host's memory.
  add({"--remount-ro", "/dev", "--remount-ro", "/"});
  add({"--", init::kProgramPath});
  return call;
}

std::map<std::filesystem::path, std::string> identity_files(const char* home, const char* shell) {
  // The kernel shows every other owner of a file as 65534.
  return {
      {"/etc/passwd", "root:x:0:0::/:/usr/sbin/nologin\n" +
                          sandbox_user_line(kSandboxId, kSandboxId, home, shell) +
                          "nobody:x:65534:65534::/:/usr/sbin/nologin\n"},
      {"/etc/group", fmt::format("root:x:0:\n{}:x:{}:\nnogroup:x:65534:\n", kName, kSandboxId)},
      {"/etc/hostname", fmt::format("{}\n", kName)},
      {"/etc/hosts",
       fmt::format("127.0.0.1 localhost localhost.localdomain\n::1 localhost ip6-localhost ip6-loopback\n"
                   "127.0.1.1 {}\n",
                   kName)},
      {"/etc/resolv.conf", fmt::format("nameserver {}\n", kNativeResolverAddress)},
      {"/etc/nsswitch.conf",
       "passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n"},
  };
}

std::string sandbox_user_line(std::uint32_t user, std::uint32_t group, std::string_view home,
                              std::string_view shell) {
  return fmt::format("{}:x:{}:{}::{}:{}\n", kName, user, group, home, shell);
}

std::string merge_accounts(std::string own, std::string_view of_image) {
  const std::vector<std::string> taken = split(trim(own), '\n');
  for (const std::string& line : split(of_image, '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    const auto clashes = [&](const std::string& other) {
      const std::vector<std::string> others = split(other, ':');
      return others.at(0) == fields[0] || others.at(2) == fields[2];
    };
    if (fields.size() >= 4 && std::ranges::none_of(taken, clashes)) own.append(line).push_back('\n');
  }
  return own;
}

const char* host_shell() { return fs::exists(kBash) ? kBash : kPlainShell; }

Environment runtime_variables(const std::string& shell, const ResourceLimits& limits) {
  Environment variables{{"SHELL", shell}};
  if (!limits.cpus || std::ceil(*limits.cpus) >= std::thread::hardware_concurrency()) return variables;
  for (const char* name : kProcessorVariables)
    variables[name] = fmt::format("{:.0f}", std::ceil(*limits.cpus));
  return variables;
}

bool has_workspace_home(const Environment& task) { return variable(task, "HOME") == kWorkspaceHome; }

std::string path_prefix(const std::vector<std::filesystem::path>& extra_path, const Environment& task) {
  std::string path = has_workspace_home(task) ? fmt::format("{}/.local/bin:", kWorkspaceHome) : "";
  for (const std::filesystem::path& directory : extra_path) path.append(directory.native()).push_back(':');
  return path;
}

Environment sandbox_environment(const std::vector<std::filesystem::path>& extra_path, Environment task) {
  const std::string path = path_prefix(extra_path, task);
  task.insert({{"PATH", path + kSystemPath}, {"HOME", kSandboxHome}, {"USER", kName}, {"LANG", "C.UTF-8"}});
  return task;
}

}  // namespace trimus::worker
