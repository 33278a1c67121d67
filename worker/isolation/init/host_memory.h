#pragma once

#include <algorithm>
#include <cstdint>

namespace trimus::worker::init {

// In bytes, as /proc/meminfo has them.
struct HostMemory {
  std::uint64_t total = 0;
  std::uint64_t available = 0;
  std::uint64_t anonymous = 0;

  std::uint64_t used() const { return total - available; }
  bool is_short() const { return available < total / 8; }
  // What shows in no process's own pages: shared memory, and the kernel's, such as the buffers of sockets.
  std::uint64_t unowned() const { return used() - std::min(used(), anonymous); }

  // A run can keep memory where nothing says whose it is, and the kernel would then kill the wrong process
  // for it. So while the host is short, a run answers for all such memory that has appeared since it began.
  std::uint64_t charged_since(const HostMemory& start) const {
    const std::uint64_t growth = unowned() - std::min(unowned(), start.unowned());
    // Less than that is not what made the host short.
    return is_short() && growth >= total / 8 ? growth : 0;
  }
};

}  // namespace trimus::worker::init
