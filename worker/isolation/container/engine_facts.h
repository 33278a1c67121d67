#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "worker/isolation/container/engine.h"

namespace trimus::worker {

// What an engine says of itself.
struct EngineFacts {
  std::string version;
  bool limits_pids = false;
  bool limits_memory = false;
  bool limits_cpus = false;
  double cpus = 1;
  bool is_snap = false;

  // Throws EngineError, also for an engine that is not Docker's.
  static EngineFacts of(const Engine& engine);
};

// The first two numbers of a version such as "28.2.2" or "20.10.24+dfsg1". What is missing is 0.
std::pair<int, int> docker_release(std::string_view version);

}  // namespace trimus::worker
