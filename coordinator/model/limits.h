#pragma once

#include <cstddef>
#include <cstdint>

#include "shared/model/task_spec.h"

namespace trimus::coordinator {

// The `[limits]` of coordinator.toml.
struct Limits {
  TaskSizeLimits task;
  std::size_t queued_tasks = 1'000'000;  // For each company.
  std::size_t rules = 10'000;            // For each company.
  std::uint64_t log_size = 256 * kMiB;   // For each run.
  std::size_t denials = 1000;            // Rows for each run.
  std::uint64_t workspace_size = 512 * kMiB;
  std::uint64_t artifacts_size = 512 * kMiB;  // For a run's artifacts, and again for its patch.
  std::size_t lambda_calls = 32;              // At once, for each agent.
  std::size_t peer_runs = 32;                 // At once, for each peer that is dialled.
  // These two can only be lowered, since no worker reads more.
  std::size_t tags = 64;
  std::size_t json_depth = 64;
};

}  // namespace trimus::coordinator
