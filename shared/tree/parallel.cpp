#include "shared/tree/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace trimus {

unsigned tree_threads() { return std::clamp(std::thread::hardware_concurrency(), 1U, 8U); }

void in_parallel(std::size_t count, std::size_t least,
                 const std::function<void(std::size_t, std::size_t)>& work) {
  // More ranges than threads, since some take longer.
  const std::size_t step = std::max(least, count / (std::size_t{8} * tree_threads()) + 1);
  std::atomic<std::size_t> next = 0;
  const auto take_ranges = [&] {
    try {
      for (std::size_t first = next.fetch_add(step); first < count; first = next.fetch_add(step))
        work(first, std::min(count, first + step));
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min<std::size_t>(tree_threads(), count / step))
    others.push_back(std::async(std::launch::async, take_ranges));
  take_ranges();
  for (std::future<void>& other : others) other.get();
}

}  // namespace trimus
