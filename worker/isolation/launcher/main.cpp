#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/signals.h"
#include "shared/os/system_error.h"
#include "worker/isolation/cgroup_removal.h"
#include "worker/isolation/init/protocol/channel.h"
#include "worker/isolation/init/protocol/messages.h"
#include "worker/isolation/kernel_file.h"
#include "worker/isolation/launcher.h"
#include "worker/isolation/launcher/private_network.h"
#include "worker/isolation/processes.h"

namespace trimus::worker {
namespace {

// Moving a whole process between cgroups waits for an RCU grace period, which can take longer than all the
// rest of a short run. Being born in one (v2) or moving the calling thread alone (v1) does not.
pid_t fork_into_cgroups(const LauncherPlan& plan) {
  if (plan.cgroup_v2 && !plan.cgroups.empty()) {
    const UniqueFd cgroup = open_file(plan.cgroups.front(), O_PATH | O_DIRECTORY);
    clone_args how{
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = static_cast<__u64>(cgroup.get())};
    // Containers often forbid clone3, which leaves the slow way.
    if (const long child = ::syscall(SYS_clone3, &how, sizeof how); child >= 0)
      return static_cast<pid_t>(child);
  }
  const pid_t child = checked(::fork(), "fork");
  if (child != 0) return child;
  for (const fs::path& cgroup : plan.cgroups) {
    write_kernel_file(cgroup / (plan.cgroup_v2 ? "cgroup.procs" : "tasks"), "0");
  }
  return 0;
}

void stage(const std::vector<fs::path>& paths) {
  if (paths.empty()) return;
  checked(::unshare(CLONE_NEWNS), "make a mount namespace");
  checked(::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "keep mounts from reaching the host");
  // Opened first, since some may lie beneath the staging directory.
  std::vector<UniqueFd> sources;
  sources.reserve(paths.size());
  for (const fs::path& path : paths) sources.push_back(open_file(path, O_PATH));
  checked(::mount("tmpfs", kStagingDirectory, "tmpfs", 0, "mode=0755"), "mount", kStagingDirectory);
  for (std::size_t index = 0; index < paths.size(); ++index) {
    const fs::path target = staged_path(index);
    const fs::path source = "/proc/self/fd/" + std::to_string(sources[index].get());
    if (fs::is_directory(source)) {
      fs::create_directory(target);
    } else {
      open_file(target, O_WRONLY | O_CREAT);
    }
    checked(::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr), "mount",
            paths[index].native());
  }
}

void become(const Account& account) {
  checked(::setgroups(0, nullptr), "leave root's groups");
  checked(::setresgid(account.group, account.group, account.group), "take the group of sandbox.user");
  checked(::setresuid(account.user, account.user, account.user), "become sandbox.user");
  // Changing user hid /proc/self/fd from this process.
  checked(::prctl(PR_SET_DUMPABLE, 1), "claim the launcher's files in /proc");
}

[[noreturn]] void execute(LauncherPlan plan) {
  // When the host runs out of memory, a run should die before the worker does.
  write_kernel_file("/proc/self/oom_score_adj", "1000");
  // `account` may be unable to reach the program by its path.
  const UniqueFd program = open_file(plan.program.front(), O_PATH);
  stage(plan.staged);
  clear_inherited_capabilities();
  if (plan.account) become(*plan.account);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);

  std::vector<char*> argv;
  argv.reserve(plan.program.size() + 1);
  for (std::string& word : plan.program) argv.push_back(word.data());
  argv.push_back(nullptr);
  std::array<char*, 1> no_variables{};
  ::execve(argv.front(), argv.data(), no_variables.data());
  if (errno == EACCES) ::fexecve(program.get(), argv.data(), no_variables.data());
  throw_errno("execute", plan.program.front());
}

// Reaps children that have ended, as far as `child`. Returns `child` if it was among them, else 0 if some
// still run, else -1.
pid_t reap_until(pid_t child) {
  for (;;) {
    const pid_t reaped = ::waitpid(-1, nullptr, WNOHANG | __WALL);
    if (reaped <= 0 || reaped == child) return reaped;
  }
}

void send_socket(LauncherRequest request) {
  const auto type = static_cast<int>(request);
  if (const UniqueFd socket{::socket(AF_INET, type | SOCK_CLOEXEC, type == SOCK_RAW ? IPPROTO_TCP : 0)}) {
    send_message(kLauncherControlFd, request, {socket.get()});
  } else {
    send_message(kLauncherControlFd, request);
  }
}

// Serves the worker until the program ends, or is to be ended.
void supervise(pid_t program, const SignalQueue& signals) {
  for (;;) {
    if (wait_readable({kLauncherControlFd, signals.fd()}) == signals.fd()) {
      if (signals.next().number == SIGCHLD && reap_until(program) == program) return;
      continue;
    }
    const auto request = receive_message<LauncherRequest>(kLauncherControlFd);
    if (!request || request->body == LauncherRequest::kill) return;
    send_socket(request->body);
  }
}

// Orphans come to this process, so it has no children only when it has no descendants.
void end_descendants() {
  while (reap_until(0) == 0) {
    if (!end_processes([] { return descendants_of(::getpid()); })) return;
  }
}

bool worker_has_gone() {
  while (wait_readable({kLauncherControlFd}, Deadline::min())) {
    if (!receive_message<LauncherRequest>(kLauncherControlFd)) return true;
  }
  return false;
}

void launch(const LauncherPlan& plan) {
  ::prctl(PR_SET_NAME, "trimus-launcher");
  checked(::dup2(open_file("/dev/null", O_RDONLY).get(), kLauncherProgramFd), "let go of its own program");
  checked(::fcntl(kLauncherControlFd, F_SETFD, FD_CLOEXEC), "find the worker's socket");
  for (const int fd : plan.held) checked(::fcntl(fd, F_SETFD, FD_CLOEXEC), "find a GPU's lock");
  checked(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
  // A signal that is meant for the worker and all around it must not orphan the run.
  const SignalQueue signals({SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE});
  if (plan.private_network) {
    enter_private_network();
    ::umask(022);
    // A sandbox reads its limits there, whatever the worker's umask.
    for (const fs::path& cgroup : plan.cgroups) fs::permissions(cgroup, fs::perms{0755});
  }
  const pid_t program = fork_into_cgroups(plan);
  if (program == 0) execute(plan);
  ::close(init::kChannelFd);  // So that the worker sees it close when the init dies.

  supervise(program, signals);
  end_descendants();
  if (worker_has_gone()) {
    for (const fs::path& cgroup : plan.cgroups) remove_cgroup(cgroup);
  }
}

}  // namespace

}  // namespace trimus::worker

int main(int argc, char** argv) {
  try {
    trimus::worker::launch(trimus::worker::LauncherPlan::from_argv({argv, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    // The launcher's child ends here too if it cannot execute the program. The worker reads both.
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
