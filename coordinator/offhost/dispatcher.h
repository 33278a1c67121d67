#pragma once

#include <filesystem>
#include <memory>

#include "coordinator/offhost/job.h"
#include "coordinator/offhost/work_source.h"
#include "coordinator/store/leases.h"
#include "coordinator/store/store.h"

namespace trimus::coordinator {

// A worker inside the coordinator. It claims from one source, journals each run in the store, keeps its
// lease, and gives it to the executor on a thread of its own. It first takes up the runs that its journal has
// open.
class Dispatcher {
 public:
  struct Options {
    CompanyId company;  // The one here that owns the journal.
    WorkerId id;        // Names the journal, and the boot id. The same after a restart.
    std::string name;   // For the coordinator's log.
    int slots = 1;
    std::filesystem::path scratch_directory;
    CoordinatorId coordinator;  // The journal takes its writes only while that one has the duty.
  };

  // Does not block, and does not touch the store on this thread.
  Dispatcher(Store& store, Options options, std::unique_ptr<WorkSource> source, Executor executor);
  // Detaches the runs, which stay open in the journal, and waits for their executors. Not in a store's job.
  ~Dispatcher();

  // Begins what the destructor does, without waiting.
  void detach();
  // Stops the runs that it has, and waits for them to end, until `deadline` at most. Not in a store's job.
  void stop_runs(StopCause cause, Deadline deadline);

 private:
  class Loops;
  std::unique_ptr<Loops> loops_;
};

}  // namespace trimus::coordinator
