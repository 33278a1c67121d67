#include "worker/daemon/availability.h"

#include <utility>

#include "shared/log/log.h"

namespace trimus::worker {

void Availability::pause_if_short() {
  const std::lock_guard lock(mutex_);
  if (standing_.shortage) return;
  if (const auto shortage = disks_.shortage(DiskMark::floor)) change(standing_.shortage, shortage->why);
}

void Availability::review_disks() {
  const std::lock_guard lock(mutex_);
  const auto shortage = disks_.shortage(standing_.shortage ? DiskMark::resume : DiskMark::floor);
  change(standing_.shortage, shortage ? std::optional(shortage->why) : std::nullopt);
}

void Availability::set_fault(std::optional<std::string> fault) {
  const std::lock_guard lock(mutex_);
  change(standing_.fault, std::move(fault));
}

void Availability::change(std::optional<std::string>& cause, std::optional<std::string> value) {
  if (cause == value) return;
  const auto before = standing_.paused();
  cause = std::move(value);
  std::exchange(outdated_, {}).request_stop();
  const auto after = standing_.paused();
  if (after == before) return;
  if (after) {
    log::warn("taking no tasks for now: {}", *after);
  } else if (!standing_.draining) {
    log::info("taking tasks again");
  }
}

void Availability::drain() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(standing_.draining, true)) return;
  draining_.request_stop();
  std::exchange(outdated_, {}).request_stop();
}

Availability::Standing Availability::standing() const {
  const std::lock_guard lock(mutex_);
  Standing standing = standing_;
  standing.outdated = outdated_.get_token();
  return standing;
}

}  // namespace trimus::worker
