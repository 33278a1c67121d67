#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "shared/os/environment.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {

inline constexpr const char* kSandboxHome = "/tmp";
inline constexpr const char* kWorkspaceHome = "/home/sandbox";  // For a run that has a workspace.
inline constexpr std::uint32_t kSandboxId = 1000;               // Its uid and gid, as it sees them.
inline constexpr const char* kBash = "/bin/bash";
inline constexpr const char* kPlainShell = "/bin/sh";
// What is mounted in it is in the run's list of mounts, and out of its reach.
inline constexpr const char* kClosedDirectory = "/sys/fs/.closed";

// All that a sandbox holds. What is not named here does not exist in it.
struct SandboxPolicy {
  std::vector<Mount> mounts;
  std::vector<Mount> devices;
  std::map<std::filesystem::path, std::filesystem::path> links;  // Where each is, to what it says.
  std::map<std::filesystem::path, std::string> files;
  std::uint64_t tmp_size = 0;
  std::uint64_t shm_size = 0;
  std::string seccomp_filter;
  bool kernel_lists_keys = false;  // /proc/keys would name the keys of the account that the sandbox runs as.
};

struct BubblewrapCall {
  std::vector<std::string> arguments;
  std::map<int, std::string> inputs;  // What it must find on each of these descriptors.
};

// Starts the init as the sandbox's process 1. Uses no option newer than bubblewrap 0.8. The network namespace
// is the launcher's to make, because one that bubblewrap made could not be given a route or sockets.
BubblewrapCall bubblewrap_call(const SandboxPolicy& policy);

// The files of /etc that would describe the host, made up anew.
std::map<std::filesystem::path, std::string> identity_files(const char* home = kSandboxHome,
                                                            const char* shell = kPlainShell);

// The line of /etc/passwd for a run's account.
std::string sandbox_user_line(std::uint32_t user, std::uint32_t group, std::string_view home,
                              std::string_view shell);
// For a passwd or group file: the lines of `own`, then those of an image's that have another name and id.
std::string merge_accounts(std::string own, std::string_view of_image);

// bash, if there is one.
const char* host_shell();

// SHELL, and the number of processors for programs that do not look at their cgroup. They give way to the
// variables of the task and of its image.
Environment runtime_variables(const std::string& shell, const ResourceLimits& limits);

bool has_workspace_home(const Environment& task);

// What goes in front of the system's PATH: where `setup` installs programs, if it can, then `extra_path`.
std::string path_prefix(const std::vector<std::filesystem::path>& extra_path, const Environment& task);

// PATH, HOME, USER and LANG, then the task's variables on top.
Environment sandbox_environment(const std::vector<std::filesystem::path>& extra_path, Environment task);

}  // namespace trimus::worker
