#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "worker/daemon/carried_claim.h"
#include "worker/daemon/run_table.h"
#include "worker/link/link.h"

namespace trimus::worker {

// Carries what is in the runs' journals to the coordinator, on threads of its own. Runs take turns, one
// report or part of a file each, so that a flood of output does not hold up another run's result. The
// destructor interrupts it; what was not acknowledged stays in the journal.
class Delivery {
 public:
  // `link` and `runs` must outlive it.
  Delivery(Link& link, RunTable& runs, int senders);

  // The run's journal has something new. Any thread may call it, and it does not wait. `task` is for the log;
  // a run that was recovered from its journal has none.
  void notify(const std::shared_ptr<Run>& run, const std::optional<TaskId>& task);
  // The same once the journal has the outcome. Call it before the run's slot is freed.
  void notify_end(const std::shared_ptr<Run>& run, const TaskId& task);

  CarriedClaim& carried_claim() { return carried_claim_; }

 private:
  enum class SendState { waiting, sending, sending_with_more };
  struct Waiting {
    std::shared_ptr<Run> run;
    std::optional<TaskId> task;
  };

  // Needs the mutex held.
  void enqueue(const std::shared_ptr<Run>& run, const std::optional<TaskId>& task);
  void send_loop(const std::stop_token& stop);
  // Each tells whether the run may have more to report.
  bool send_next(Run& run, const std::stop_token& stop);
  bool send(Run& run, const protocol::Report& report, const std::stop_token& stop);
  bool send_file(Run& run, const std::stop_token& stop);
  bool retreat(Run& run, const char* problem);
  void forget_unknown(Run& run, const protocol::Report& report);

  Link& link_;
  RunTable& runs_;
  CarriedClaim carried_claim_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<Waiting> queue_;
  std::map<RunId, SendState> turns_;
  std::vector<std::jthread> senders_;
};

}  // namespace trimus::worker
