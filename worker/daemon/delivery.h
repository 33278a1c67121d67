#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "worker/daemon/run_table.h"
#include "worker/link/link.h"

namespace trimus::worker {

// Carries what is in the runs' journals to the coordinator, on threads of its own. Runs take turns, one
// report or part of a file each, so that a flood of output does not hold up another run's result. Trickles of
// output wait a moment, and go together. The destructor interrupts it; what was not acknowledged stays in the
// journal.
class Delivery {
 public:
  // `task` is for the log; a run that was recovered from its journal has none.
  struct Waiting {
    std::shared_ptr<Run> run;
    std::optional<TaskId> task;
  };
  // Brief reports for one call. Their runs have their turn until it is finished.
  struct Batch {
    std::vector<Waiting> runs;
    std::vector<protocol::Report> reports;
  };

  // `link` and `runs` must outlive it.
  Delivery(Link& link, RunTable& runs, int senders);

  // The run's journal has something new. Any thread may call it, and it does not wait.
  void notify(const Waiting& run);
  // The same once the journal has the outcome. Call it before the run's slot is freed.
  void notify_end(const Waiting& run);

  // While this is on, ends are kept for whoever claims, so that one call gives an outcome and fills its slot.
  void keep_ends(bool is_on);
  bool has_ends();
  Batch take_ends();
  // `reply` is null if there was none.
  void finish(const Batch& batch, const protocol::SyncReply* reply);

 private:
  enum class Turn { waiting, trickling, sending, sending_with_more };

  // These need the mutex held.
  void enqueue(const Waiting& run);
  void end_turn(const Waiting& run, bool has_more);

  void send_loop(const std::stop_token& stop);
  void trickle_loop(const std::stop_token& stop);
  // Those that have more than a brief report go to the senders.
  Batch batch_of(const std::vector<Waiting>& runs);
  // Each tells whether the run may have more to report.
  bool send_next(Run& run, const std::stop_token& stop);
  bool send(Run& run, const protocol::Report& report, const std::stop_token& stop);
  bool acknowledge(Run& run, const protocol::Report& report, std::uint64_t log_size);
  bool send_file(Run& run, const std::stop_token& stop);
  bool retreat(Run& run, const char* problem);
  void forget_unknown(Run& run, const protocol::Report& report);

  Link& link_;
  RunTable& runs_;
  std::mutex mutex_;
  std::map<RunId, Turn> turns_;
  std::condition_variable_any has_work_;
  std::deque<Waiting> queue_;
  std::condition_variable_any has_trickle_;
  std::vector<Waiting> trickling_;
  bool keeps_ends_ = false;
  std::vector<Waiting> ends_;
  std::vector<std::jthread> threads_;
};

}  // namespace trimus::worker
