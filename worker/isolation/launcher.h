#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// A launcher is a small static program, embedded in the worker, that serves one run. With a single thread it
// can enter namespaces and fork freely. It starts one program, adopts that program's orphans, and exits with
// 0 only when all of them are gone. It stays outside the run's cgroup and pid namespace, so a sandbox can
// neither starve nor signal it.
namespace trimus::worker {

struct Account {
  uid_t user = 0;
  gid_t group = 0;

  bool operator==(const Account&) const = default;
};

// Travels as the launcher's arguments, which anyone on the host can read: nothing of the task's belongs here.
struct LauncherPlan {
  bool private_network = false;
  bool cgroup_v2 = false;
  std::vector<std::filesystem::path> cgroups;
  // Whom a root launcher runs the program as.
  std::optional<Account> account;
  // Paths that `account` may be unable to reach. The program finds each at staged_path().
  std::vector<std::filesystem::path> staged;
  // Descriptors that stay open for as long as the launcher lives, and that the program does not get.
  std::vector<int> held;
  std::vector<std::string> program;

  std::vector<std::string> to_argv() const;
  // Throws std::invalid_argument.
  static LauncherPlan from_argv(const std::vector<std::string>& argv);

  bool operator==(const LauncherPlan&) const = default;
};

// Every host has it and no sandbox gets it, so covering it hides nothing that is needed.
inline constexpr const char* kStagingDirectory = "/sys/dev";
std::filesystem::path staged_path(std::size_t index);

// It is executed from its stdin, since no file holds it.
inline constexpr int kLauncherProgramFd = 0;

// The launcher's socket to the worker. If it closes, the launcher kills the run and removes its cgroups. The
// program inherits every higher descriptor that is not `held`.
inline constexpr int kLauncherControlFd = 3;

// Any other request is a socket's type, as a SocketFactory takes it. That is answered with the same value,
// and the socket if one could be made.
enum class LauncherRequest : int { kill = 0 };

}  // namespace trimus::worker
