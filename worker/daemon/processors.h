#pragma once

#include <sched.h>

#include <memory>
#include <mutex>

namespace trimus::worker {

// Gives a run with `cpus` that many processors to be pinned to, since most runtimes size their pools by what
// they may run on. No two runs are pinned to the same one: they could both be busy while another stood idle.
// Any thread may call it.
class Processors {
 public:
  using Hold = std::shared_ptr<const cpu_set_t>;  // It must not outlive this.

  explicit Processors(const cpu_set_t& all) : count_(CPU_COUNT(&all)), free_(all) {}
  // Those that the worker may run on.
  static cpu_set_t of_worker();

  // Null if the run can use them all, or if too few are free.
  Hold take(double cpus);

 private:
  const int count_;
  std::mutex mutex_;
  cpu_set_t free_;
};

}  // namespace trimus::worker
