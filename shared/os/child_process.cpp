#include "shared/os/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <stdexcept>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"

namespace trimus {
namespace {

class SpawnSettings {
 public:
  explicit SpawnSettings(const Command& command) {
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawnattr_init(&attributes);
    sigset_t signals;
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    const int session = command.new_session ? POSIX_SPAWN_SETSID : 0;
    ::posix_spawnattr_setflags(&attributes,
                               static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | session));
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
  }

  void pass(const std::map<int, int>& descriptors) {
    const int past_targets = std::max(3, descriptors.empty() ? 0 : descriptors.rbegin()->first + 1);
    for (int target = 0; target < past_targets; ++target) {
      if (const auto source = descriptors.find(target); source != descriptors.end()) {
        // A copy above every target cannot be overwritten by an earlier action.
        copies_.emplace_back(
            checked(::fcntl(source->second, F_DUPFD_CLOEXEC, past_targets), "copy a descriptor"));
        require(::posix_spawn_file_actions_adddup2(&actions, copies_.back().get(), target));
      } else if (target <= STDERR_FILENO) {
        require(::posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0));
      } else {
        require(::posix_spawn_file_actions_addclose(&actions, target));
      }
    }
    // Libraries do not all open their descriptors close-on-exec.
    require(::posix_spawn_file_actions_addclosefrom_np(&actions, past_targets));
  }

  void start_in(const fs::path& directory) {
    require(::posix_spawn_file_actions_addchdir_np(&actions, directory.c_str()));
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};

 private:
  static void require(int error) {
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot prepare a child process");
  }

  std::vector<UniqueFd> copies_;
};

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

int reap(pid_t pid) noexcept {
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0));
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

ChildProcess::ChildProcess(const Command& command) {
  SpawnSettings settings(command);
  if (!command.directory.empty()) settings.start_in(command.directory);
  settings.pass(command.descriptors);

  std::vector<std::string> arguments = command.argv;
  std::vector<std::string> variables;
  variables.reserve(command.environment.size());
  for (const auto& [name, value] : command.environment) variables.push_back(name + '=' += value);
  errno = ::posix_spawnp(&pid_, arguments.at(0).c_str(), &settings.actions, &settings.attributes,
                         null_terminated(arguments).data(), null_terminated(variables).data());
  if (errno != 0) throw_errno("run", arguments[0]);

  pidfd_.reset(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)));
  if (!pidfd_) {
    const int error = errno;
    ::kill(pid_, SIGKILL);
    reap(pid_);
    throw std::system_error(error, std::generic_category(), "cannot watch " + arguments[0]);
  }
}

ChildProcess::~ChildProcess() {
  if (!pidfd_ || status_) return;
  signal(SIGKILL);
  reap(pid_);
}

void ChildProcess::signal(int number) const noexcept {
  ::syscall(SYS_pidfd_send_signal, pidfd_.get(), number, nullptr, 0);
}

int ChildProcess::wait() {
  if (!status_) status_ = reap(pid_);
  return *status_;
}

std::optional<int> ChildProcess::wait_until(Deadline deadline) {
  if (!wait_readable({ended_fd()}, deadline)) return std::nullopt;
  return wait();
}

CommandResult run_command(Command command, Deadline deadline, std::string_view input) {
  // Files never fill up as pipes do, so nothing has to be pumped while the command runs.
  const UniqueFd in = memory_file("stdin", input);
  const UniqueFd out = memory_file("stdout", {});
  const UniqueFd err = memory_file("stderr", {});
  // Processes that share a memory file's offset can otherwise overwrite each other.
  for (const int fd : {out.get(), err.get()}) checked(::fcntl(fd, F_SETFL, O_APPEND), "append to a file");
  command.descriptors.insert({{0, in.get()}, {1, out.get()}, {2, err.get()}});
  const auto status = ChildProcess(command).wait_until(deadline);
  if (!status) throw std::runtime_error(command.argv[0] + " did not finish in time");

  const auto content = [&](const UniqueFd& file) {
    checked(::lseek(file.get(), 0, SEEK_SET), "rewind the output of", command.argv[0]);
    return read_all(file.get(), kGiB, "the output of " + command.argv[0]);
  };
  return {*status, content(out), content(err)};
}

}  // namespace trimus
