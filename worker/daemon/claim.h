#pragma once

#include <thread>

#include "worker/daemon/availability.h"
#include "worker/daemon/delivery.h"
#include "worker/daemon/intake.h"
#include "worker/daemon/runner.h"
#include "worker/journal/journal.h"

namespace trimus::worker {

// While the worker takes tasks, it keeps the slots filled, on a thread of its own. Each of its calls gives
// the outcomes that are ready, and brings the tasks that take their places. It tells the coordinator when the
// worker pauses, goes on or drains. The destructor interrupts it.
class ClaimLoop {
 public:
  // All of these must outlive it.
  struct Parts {
    Link& link;
    const Journal& journal;
    RunTable& runs;
    Runner& runner;
    Delivery& delivery;
    Availability& availability;
    Intake& intake;
  };

  // `company` is any that the worker serves.
  ClaimLoop(Parts parts, CompanyId company);
  ~ClaimLoop();

  // Set once it will add no more runs to the table, and the coordinator knows.
  const EventFd& finished() const { return finished_; }

 private:
  using Runs = std::vector<std::shared_ptr<Run>>;

  void loop(const std::stop_token& stop);
  void step(const Availability::Standing& standing, const std::stop_token& stop);
  void fill_slots(const std::stop_token& outdated, const std::stop_token& stop);
  // Moves a spare for each of these to the front, with new ones for those that it lacks.
  void reserve(const std::vector<CompanyId>& companies);
  void call(Runs free, std::size_t room, const std::stop_token& outdated, const std::stop_token& stop);

  const Parts parts_;
  CompanyId likely_company_;  // That of the last task.
  std::size_t last_starts_ = 1;
  // Their ids are on disk ahead of time, so that no task waits for that sync, and a worker whose disk fails
  // is offered nothing.
  Runs spares_;
  const EventFd finished_;
  std::jthread thread_;
};

}  // namespace trimus::worker
