#include "worker/daemon/device_watch.h"

#include <algorithm>
#include <utility>

#include "shared/log/log.h"

namespace trimus::worker {
namespace {

constexpr std::chrono::seconds kShortestPause{2};
// A look can be a search of a large volume, so the pause is at least this many times as long.
constexpr int kPauseFactor = 20;

void log_changes(const std::vector<Finding>& earlier, const std::vector<Finding>& rows) {
  for (const Finding& row : rows) {
    if (!row.adapter.empty() || std::ranges::count(earlier, row) > 0) continue;
    if (row.status == Finding::Status::broken) {
      log::warn("{} is unavailable: {}; {}", row.clause, row.detail, row.remedy);
    } else {
      log::info("{}: {}", row.clause, row.detail);
    }
  }
}

}  // namespace

void device_watch_loop(const Admission& admission, Link& link, const std::stop_token& stop) {
  const EventFd& woken = admission.devices().faulted();
  const std::stop_callback wake(stop, [&] { woken.set(); });
  std::vector<Finding> logged;
  std::string problem;
  for (woken.clear(); !stop.stop_requested() && !link.is_dismissed(); woken.clear()) {
    const Deadline began = Clock::now();
    Clock::duration pause = kShortestPause;
    try {
      const HostProfile profile = admission.advertisement();
      pause = std::max(pause, (Clock::now() - began) * kPauseFactor);
      log_changes(std::exchange(logged, profile.doctor), profile.doctor);
      link.revise(profile, stop);
    } catch (const std::exception& error) {
      if (std::exchange(problem, error.what()) != error.what())
        log::warn("cannot examine the GPUs and volumes: {}", problem);
    }
    woken.wait_until(Clock::now() + pause);
  }
}

}  // namespace trimus::worker
