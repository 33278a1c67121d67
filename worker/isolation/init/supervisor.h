#pragma once

#include <sys/types.h>

#include <ctime>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "shared/os/unique_fd.h"
#include "worker/isolation/init/limit_watch.h"
#include "worker/isolation/init/protocol/messages.h"

namespace trimus::worker::init {

using Words = std::vector<char*>;  // Ends in a null, as exec wants it.

struct Job {
  // Points into `bytes`, which hold a Request and its strings.
  static Job read(std::span<char> bytes);

  Request request;
  const char* directory = nullptr;
  Words setup;
  Words command;
  Words environment;
  UniqueFd in;
  UniqueFd out;
  UniqueFd err;
};

// Ends the init otherwise. Stderr leads to the worker, not to the task's log.
void require(bool done, const char* action);

// Runs a job's steps, and adopts their orphans.
class Supervisor {
 public:
  struct Worker {
    // Serves it for a while, and returns at the latest when the descriptor is readable or the time is up.
    std::function<void(int fd, const timespec* timeout)> serve;
    std::function<void(const Report&)> tell;  // Of limits, while the steps run.
    bool is_attached = false;
  };

  explicit Supervisor(Worker worker);

  Report run(Job& job);
  // Passes SIGTERM on, and starts no further step.
  void terminate();

 private:
  ExitReport run_steps(Job& job);
  ExitReport run_step(Job& job, const Words& argv, UniqueFd in);
  int wait_for(pid_t step);
  void wait_a_while();
  void take_signals();

  Worker worker_;
  std::optional<LimitWatch> watch_;  // Only in a confined run.
  UniqueFd signals_;
  bool terminating_ = false;
};

}  // namespace trimus::worker::init
