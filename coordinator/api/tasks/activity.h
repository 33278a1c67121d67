#pragma once

#include <map>

#include "coordinator/store/history.h"

namespace trimus::coordinator {

// By nearest rank, so each is a wait that some task had.
struct WaitSummary {
  std::chrono::milliseconds median;
  std::chrono::milliseconds p95;
  std::chrono::milliseconds max;
};

// What a company's tasks did in one step.
struct Activity {
  std::uint64_t submitted = 0;
  std::uint64_t most_queued = 0;  // At any one moment.
  std::uint64_t started = 0;      // For the first time.
  std::optional<WaitSummary> wait;
  std::map<State, std::uint64_t> ended;
  Spend spend;
};

std::vector<Activity> activity_by_step(Snapshot& db, const CompanyId& company, const Steps& steps);

}  // namespace trimus::coordinator
