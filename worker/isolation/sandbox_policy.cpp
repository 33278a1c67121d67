#include "worker/isolation/sandbox_policy.h"

#include <fmt/core.h>

#include "worker/egress/egress.h"
#include "worker/isolation/init/protocol/messages.h"

namespace trimus::worker {
namespace {

constexpr const char* kName = "sandbox";  // Of the user, the group and the host.
constexpr const char* kId = "1000";
constexpr const char* kSystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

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

  add({"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup"});
  add({"--disable-userns", "--cap-drop", "ALL", "--seccomp", input(policy.seccomp_filter)});
  add({"--uid", kId, "--gid", kId, "--hostname", kName});
  add({"--as-pid-1", "--die-with-parent", "--new-session", "--clearenv", "--chdir", "/"});
  add({"--proc", "/proc", "--dev", "/dev"});
  for (const Mount& device : policy.devices) add({"--dev-bind", device.source, device.target});
  if (policy.kernel_lists_keys) add({"--dev-bind", "/dev/null", "/proc/keys"});
  add({"--perms", "1777", "--size", std::to_string(policy.shm_size), "--tmpfs", "/dev/shm"});
  add({"--perms", "1777", "--size", std::to_string(policy.tmp_size), "--tmpfs", "/tmp"});
  for (const auto& [path, target] : policy.links) add({"--symlink", target, path});
  for (const auto& [path, content] : policy.files) add({"--perms", "0644", "--file", input(content), path});
  // After /tmp, which would otherwise cover a mount beneath it.
  for (const Mount& mount : policy.mounts) {
    add({mount.writable ? "--bind" : "--ro-bind", mount.source, mount.target});
  }
  // Both are otherwise writable, and as large as half of the host's memory.
  add({"--remount-ro", "/dev", "--remount-ro", "/"});
  add({"--", init::kProgramPath});
  return call;
}

std::map<std::filesystem::path, std::string> identity_files(const char* home) {
  // The kernel shows every other owner of a file as 65534.
  return {
      {"/etc/passwd", fmt::format("root:x:0:0::/:/usr/sbin/nologin\n{0}:x:{1}:{1}::{2}:/bin/sh\n"
                                  "nobody:x:65534:65534::/:/usr/sbin/nologin\n",
                                  kName, kId, home)},
      {"/etc/group", fmt::format("root:x:0:\n{}:x:{}:\nnogroup:x:65534:\n", kName, kId)},
      {"/etc/hostname", fmt::format("{}\n", kName)},
      {"/etc/hosts", fmt::format("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {}\n", kName)},
      {"/etc/resolv.conf", fmt::format("nameserver {}\n", kNativeResolverAddress)},
      {"/etc/nsswitch.conf",
       "passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n"},
  };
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
