#include "coordinator/client/machine_limits.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "shared/text/units.h"

namespace trimus::cli {

Machine Machine::current() {
  return {.cores = std::max(std::thread::hardware_concurrency(), 1U),
          .memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) *
                    static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE))};
}

std::string worker_config_for(const Machine& machine) {
  // Agents mostly wait, so even a small machine can hold a few.
  const unsigned slots = std::clamp(machine.cores, 4U, 64U);
  const std::uint64_t memory = machine.memory / kMiB;
  // /tmp and /dev/shm live in memory. With every slot's full, half of it is still free.
  const std::uint64_t scratch = std::clamp<std::uint64_t>(memory / 4 / slots, 1, 1024);
  return fmt::format(
      R"(# `trimus dev` writes this file at each start. To change it, pass a copy with --worker-config.
slots = {0}

[defaults]
pids_limit = 1024
tmp_size = "{1}m"
shm_size = "{1}m"

[ceilings]
pids_limit = 16384
tmp_size = "{2}m"
shm_size = "{2}m"

[docker]
images = ["*"]
)",
      slots, scratch, memory / 2);
}

}  // namespace trimus::cli
