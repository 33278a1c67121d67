#pragma once

#include <memory>
#include <stop_token>
#include <thread>

#include "worker/daemon/availability.h"
#include "worker/daemon/run_table.h"
#include "worker/daemon/runner.h"
#include "worker/journal/journal.h"
#include "worker/link/link.h"

namespace trimus::worker {

// While a slot is free and the intake is open, it claims a task, confirms it and hands it to the runner, on a
// thread of its own. It tells the coordinator when the intake closes or opens. A task that was offered just
// before a drain is still run. The destructor interrupts it.
class ClaimLoop {
 public:
  // All that it is given by reference must outlive it. `company` is any that the worker serves.
  ClaimLoop(Link& link, const Journal& journal, RunTable& runs, Runner& runner, Availability& availability,
            CarriedClaim& carried, CompanyId company);
  ~ClaimLoop();

  // Set once it will add no more runs to the table, and the coordinator knows.
  const EventFd& finished() const { return finished_; }

 private:
  void loop(const std::stop_token& stop);
  void step(const Availability::Standing& standing, const std::stop_token& stop);
  void claim_one(const std::stop_token& outdated, const std::stop_token& stop);
  std::optional<protocol::Offer> next_offer(const std::stop_token& outdated);
  void reserve_run(const CompanyId& company);
  void release_reserved_run();
  void confirm(const std::shared_ptr<Run>& run, const protocol::Offer& offer, const std::stop_token& stop);

  Link& link_;
  const Journal& journal_;
  RunTable& runs_;
  Runner& runner_;
  Availability& availability_;
  CarriedClaim& carried_;
  CompanyId likely_company_;  // That of the last offer.
  std::shared_ptr<Run> reserved_;
  const EventFd finished_;
  std::jthread thread_;
};

}  // namespace trimus::worker
