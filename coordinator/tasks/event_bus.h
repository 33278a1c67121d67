#pragma once

#include "coordinator/model/events.h"
#include "coordinator/scheduler/scheduler.h"
#include "coordinator/store/accounts.h"
#include "coordinator/store/store.h"
#include "coordinator/store/tasks.h"
#include "coordinator/store/workers.h"
#include "coordinator/tasks/watchers.h"
#include "shared/os/io.h"

namespace trimus::coordinator {

class TaskMeters;

// Keeps memory in step with the store. The events of each commit, this coordinator's or another's, reach the
// scheduler and the watchers here, in the order of the commits. Any thread may call it.
class EventBus {
 public:
  // Fills the scheduler from the store. Each running task starts with a whole lease.
  EventBus(Store& store, Scheduler& scheduler, Deadline now);
  ~EventBus();

  // Once the write is committed, every coordinator acts on it.
  void publish(Transaction& db, events::Event event, Deadline now = Clock::now());
  // The same, but only the others do.
  static void tell_others(Transaction& db, const events::Event& event);

  // Woken when a task ends.
  Watchers& endings() { return endings_; }
  // Woken when a task's log grows, or a run or the task ends.
  Watchers& logs() { return logs_; }
  // Of this process's own writes, so that the coordinators' counts add up.
  TaskMeters& meters() { return *meters_; }

  // Set when another coordinator may have made work for dispatchers: a change to the peers, or one more of
  // `lambda_users`. Whoever acts on it clears it first.
  const EventFd& dispatch_changed() const { return dispatch_changed_; }
  // The companies that have had an unfinished `lambda` task since this process started.
  std::set<CompanyId> lambda_users();

 private:
  struct Applier;

  void load(Snapshot& db, Deadline now);
  void load_company(Snapshot& db, const CompanyId& company, Deadline now);
  void note_adapter(const Task& task);
  void record(const events::Event& event);

  Store& store_;
  Scheduler& scheduler_;
  Watchers endings_;
  Watchers logs_;
  const std::unique_ptr<TaskMeters> meters_;
  std::set<WorkerId> enrolled_;  // Hosts with a row in the store, which the dispatchers' have not.

  const EventFd dispatch_changed_;
  std::mutex lambda_mutex_;
  std::set<CompanyId> lambda_users_;
};

}  // namespace trimus::coordinator
