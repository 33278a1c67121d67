#pragma once

#include <cstddef>
#include <string>

#include "tests/support/instance.h"

namespace trimus::test {

inline constexpr int kBacklogTasks = 100'000;
inline constexpr std::size_t kHugeLogBytes = std::size_t{100} << 20U;

// Runs one task, and copies its row until there are kBacklogTasks, spread over the last day. Their summaries
// are "job 000001." and up. It needs a worker, and restarts the coordinator.
void add_backlog(Instance& instance);

// Runs a task that writes kHugeLogBytes, between the lines "the first line" and "the last line".
std::string run_with_huge_log(const Instance& instance);

}  // namespace trimus::test
