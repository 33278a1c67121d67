#pragma once

#include <string>
#include <string_view>

#include "worker/settings/config.h"

// Limits that follow the machine's size, under which browsers, JVMs and parallel builds work. The built-in
// ones are too tight for those.
namespace trimus::worker {

struct SizedLimits {
  ResourceLimits defaults;  // `pids_limit`, `tmp_size` and `shm_size`.
  std::uint64_t pids_ceiling = 0;
};

// Never with `memory` or `cpus`: once stated they need a cgroup, which the worker may not have.
SizedLimits limits_sized_to(const Machine& machine, int slots);

// The worker.toml that `join` and the installer give a host that has none.
std::string sized_config(const Machine& machine);

// Whether this is what sized_config() gave, on whatever machine, with no edit since.
bool is_unedited_sized_config(std::string_view text);

}  // namespace trimus::worker
