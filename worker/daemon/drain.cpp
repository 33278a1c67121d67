#include "worker/daemon/drain.h"

#include <fmt/core.h>

#include <algorithm>

namespace trimus::worker {

bool Drain::is_over(const Workload& workload, Deadline now) {
  if (workload.executing > 0) {
    waiting_since_ = next_look_ = Deadline::max();
    return false;
  }
  if (workload.unreported == 0 && !workload.claiming) return true;

  waiting_since_ = std::min(waiting_since_, now);
  const auto patience = workload.unreported > 0 ? kLastDelivery : kLastWord;
  if (now >= waiting_since_ + patience) {
    // A large result may take long, so a coordinator that answers is waited for.
    if (hurrying_ || !workload.link_is_up || workload.unreported == 0) return true;
    waiting_since_ = now;
  }
  next_look_ = waiting_since_ + patience;
  return false;
}

std::string Drain::describe(const Workload& workload) const {
  return fmt::format("{}: {} running, {} to report", hurrying_ ? "ending all runs" : "draining",
                     workload.executing, workload.unreported);
}

}  // namespace trimus::worker
