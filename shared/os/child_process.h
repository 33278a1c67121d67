#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/os/environment.h"
#include "shared/os/unique_fd.h"
#include "shared/time/clock.h"

namespace trimus {

struct Command {
  // No shell is involved. A program without a slash is looked up on this process's PATH.
  std::vector<std::string> argv;
  // The whole of the child's environment.
  Environment environment;
  // The child's descriptor number to ours. It gets no others; an unlisted 0, 1 or 2 is /dev/null.
  std::map<int, int> descriptors;
  std::filesystem::path directory;
  // Takes the child out of reach of the terminal's Ctrl-C and hangup.
  bool new_session = false;
};

// Owns a child: the destructor kills and reaps one that is still running. The child starts with default
// signal handling and an empty signal mask. One thread at a time may wait; any may signal.
class ChildProcess {
 public:
  // Throws std::system_error if the program cannot be executed.
  explicit ChildProcess(const Command& command);
  ChildProcess(ChildProcess&&) noexcept = default;
  ~ChildProcess();

  pid_t pid() const { return pid_; }
  // Readable once the child has ended.
  int ended_fd() const { return pidfd_.get(); }
  // Does nothing once the child has ended; a reused pid is never hit.
  void signal(int number) const noexcept;

  // The status as a shell gives it: the exit code, or 128 plus the signal.
  int wait();
  std::optional<int> wait_until(Deadline deadline);

 private:
  pid_t pid_ = -1;
  UniqueFd pidfd_;
  std::optional<int> status_;
};

struct CommandResult {
  int status = 0;
  std::string out;
  std::string err;
};

// Runs a short command to its end. Throws std::runtime_error, having killed it, if the deadline passes.
CommandResult run_command(Command command, Deadline deadline, std::string_view input = {});

}  // namespace trimus
