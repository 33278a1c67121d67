#pragma once

#include <future>
#include <list>
#include <memory>

#include "worker/daemon/delivery.h"
#include "worker/daemon/executor.h"
#include "worker/daemon/run_table.h"

namespace trimus::worker {

// Gives each confirmed run a thread that sees it from its task to its outcome. One thread may call it. The
// destructor ends the runs that remain, and waits for them.
class Runner {
 public:
  // All that it is given by reference must outlive it.
  Runner(const Executor& executor, RunTable& runs, Delivery& delivery)
      : executor_(executor), runs_(runs), delivery_(delivery) {}
  ~Runner();

  // `run` is in the table.
  void start(const std::shared_ptr<Run>& run, Assignment assignment);
  // For a run that will not start, but that the coordinator may think has.
  void abandon(const std::shared_ptr<Run>& run, const std::optional<TaskId>& task, const Failure& cause);

 private:
  void run_to_end(const std::shared_ptr<Run>& run, Assignment assignment);
  void conclude(const std::shared_ptr<Run>& run, const std::optional<TaskId>& task, const Outcome& outcome);

  const Executor& executor_;
  RunTable& runs_;
  Delivery& delivery_;
  std::list<std::future<void>> threads_;
};

// Why a run ends when its worker is told to go without waiting for it.
Failure worker_stopped();

}  // namespace trimus::worker
