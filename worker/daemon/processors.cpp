#include "worker/daemon/processors.h"

#include <algorithm>
#include <cmath>

namespace trimus::worker {

cpu_set_t Processors::of_worker() {
  cpu_set_t all{};  // It stays empty on a host with more than it can hold, and then no run is pinned.
  ::sched_getaffinity(0, sizeof all, &all);
  return all;
}

Processors::Hold Processors::take(double cpus) {
  const auto wanted = static_cast<int>(std::ceil(cpus));
  const std::lock_guard lock(mutex_);
  if (wanted >= count_ || wanted > CPU_COUNT(&free_)) return nullptr;
  // From where the kernel has found room for this thread, so that two workers on a host seldom choose alike.
  auto next = static_cast<std::size_t>(std::max(::sched_getcpu(), 0));
  auto taken = std::make_shared<cpu_set_t>();
  for (; CPU_COUNT(taken.get()) < wanted; next = (next + 1) % CPU_SETSIZE) {
    if (CPU_ISSET(next, &free_)) CPU_SET(next, taken.get());
  }
  CPU_XOR(&free_, &free_, taken.get());
  return {taken.get(), [this, taken](const cpu_set_t* given_back) {
            const std::lock_guard again(mutex_);
            CPU_OR(&free_, &free_, given_back);
          }};
}

}  // namespace trimus::worker
