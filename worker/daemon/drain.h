#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "shared/time/clock.h"

namespace trimus::worker {

// What a worker still has in hand.
struct Workload {
  std::size_t executing = 0;
  std::size_t unreported = 0;  // Runs that do not execute, and that the coordinator may yet need to hear of.
  bool claiming = false;       // The claim loop may add a run, or has yet to announce the drain.
  bool link_is_up = false;
};

// Decides when a worker that was told to stop may exit.
class Drain {
 public:
  // How long results wait for a coordinator that is away, and how long the mere news of the drain does.
  static constexpr std::chrono::seconds kLastDelivery{5};
  static constexpr std::chrono::seconds kLastWord{1};

  // After this, even a coordinator that answers is given only kLastDelivery.
  void hurry() { hurrying_ = true; }
  bool is_hurried() const { return hurrying_; }

  // Ask whenever the workload changes, and at next_look().
  bool is_over(const Workload& workload, Deadline now);
  Deadline next_look() const { return next_look_; }

  // For systemd's status line.
  std::string describe(const Workload& workload) const;

 private:
  bool hurrying_ = false;
  Deadline waiting_since_ = Deadline::max();
  Deadline next_look_ = Deadline::max();
};

}  // namespace trimus::worker
