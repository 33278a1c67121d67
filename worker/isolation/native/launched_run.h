#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "shared/os/child_process.h"
#include "worker/host/host_context.h"
#include "worker/isolation/cgroup.h"
#include "worker/isolation/explain_exit.h"
#include "worker/isolation/init/protocol/messages.h"
#include "worker/isolation/isolation.h"
#include "worker/isolation/launcher.h"

namespace trimus::worker {

// What the isolations that use a launcher share. It does not change once it is made.
struct LaunchFacilities {
  explicit LaunchFacilities(HostContext host);

  AdapterSupport support() const {
    return {.limits_memory = cgroups.has(Controller::memory), .limits_cpus = cgroups.has(Controller::cpu)};
  }

  HostContext context;
  CgroupParent cgroups;
  UniqueFd launcher_program;
  UniqueFd init_program;
};

// How an isolation wants one run launched.
struct Confinement {
  std::string cgroup_name;
  ResourceLimits cgroup_limits;
  unsigned supervisors = 0;           // Processes between the launcher and the task, the init included.
  LauncherPlan plan;                  // Its cgroups are filled in. Its program must lead to the init.
  std::map<int, UniqueFd> inherited;  // For the program, above init::kProgramFd.
  std::string missing_program_remedy;
};

// The worker's end of one run: its cgroup, its launcher and its init. One thread uses it, apart from
// make_socket(). The destructor kills the run and waits for it.
class LaunchedRun : public Execution {
 public:
  // Starts to put the confinement together. The task does not run until begin().
  LaunchedRun(const LaunchFacilities& facilities, const Launch& launch, Confinement confinement);
  LaunchedRun(const LaunchedRun&) = delete;
  LaunchedRun& operator=(const LaunchedRun&) = delete;
  ~LaunchedRun() override;

  int ended_fd() const final { return launcher_->ended_fd(); }
  ProcessTest process_test() const final;
  std::vector<Failure> limits_met() final;
  // Signals the init. As process 1 of a namespace, that passes it on to all the others.
  void terminate() override;
  void kill() final;
  // Waits for the launcher and the init, and removes the cgroup.
  Exit finish() override;

 protected:
  // A socket in the launcher's network namespace. Any thread may call it. Throws std::runtime_error.
  UniqueFd make_socket(int type);

  // Waits for the confinement to be complete, and throws RunRefused with the cause if it never is.
  void await_confinement();
  // Starts the task with exactly `launch.environment`.
  void begin(const Launch& launch, const std::filesystem::path& directory, init::ModeGuard mode_guard,
             init::OwnLimits own_limits = {});

  pid_t launcher_pid() const { return launcher_->pid(); }
  // Waits for the launcher. False if it did not end by itself, so that what it adopted may be at large.
  bool wait();

 private:
  std::string complaints() const;
  // The init's latest, with what the cgroup has recorded.
  init::Report report();

  ExitContext exit_context_;
  init::Report report_;
  Cgroup cgroup_;
  std::mutex control_reply_mutex_;  // Held from a request on `control_` to its reply.
  UniqueFd control_;
  UniqueFd init_channel_;
  UniqueFd complaints_;  // The stderr of everything but the task.
  UniqueFd init_;        // A pidfd.
  std::optional<ChildProcess> launcher_;
};

}  // namespace trimus::worker
