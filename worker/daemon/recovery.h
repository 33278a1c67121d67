#pragma once

#include <list>
#include <thread>

#include "worker/daemon/delivery.h"
#include "worker/daemon/executor.h"
#include "worker/journal/journal.h"

namespace trimus::worker {

// Reports the runs that an earlier process left. One that left a workspace gets a thread that collects its
// work first. The destructor waits for a collection that has begun, and leaves the others for the next start.
class Recovery {
 public:
  // Nothing of these runs' processes may remain. All but `journal` must outlive it.
  Recovery(const Journal& journal, const Executor& executor, RunTable& runs, Delivery& delivery);

 private:
  void recover(const std::shared_ptr<Run>& run, CutOffRun cut_off, const std::stop_token& stop);

  const Executor& executor_;
  RunTable& runs_;
  Delivery& delivery_;
  std::list<std::jthread> threads_;
};

}  // namespace trimus::worker
