#pragma once

#include <cstdint>
#include <string>

namespace trimus::cli {

struct Machine {
  unsigned cores = 1;
  std::uint64_t memory = 0;

  static Machine current();
};

// The worker.toml that `trimus dev` uses when it is given none: any image, roomy defaults, and the machine as
// the ceiling. It leaves `memory` and `cpus` to the worker: once stated, even as ceilings, they need a
// cgroup, which an ordinary user may not have.
std::string worker_config_for(const Machine& machine);

}  // namespace trimus::cli
