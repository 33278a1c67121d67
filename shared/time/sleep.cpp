#include "shared/time/sleep.h"

#include <condition_variable>
#include <mutex>

namespace trimus {

bool sleep_until(const std::stop_token& stop, Deadline deadline) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, deadline, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace trimus
