#pragma once

#include "coordinator/store/tasks.h"

// What runs produced, and what they took from model providers.
namespace trimus::coordinator {

// Once for a run. It is deleted with the run.
void insert_result(Transaction& db, const Run& run, const RunResult& result);
std::optional<RunResult> find_result(Snapshot& db, const Run& run);

// One row for each run, which outlives its task. A second call replaces the figures.
void record_usage(Transaction& db, const Task& task, const Run& run, const Usage& usage);

struct UsageQuery {
  std::optional<CompanyId> company;  // Unset, every company: for an operator alone.
  std::optional<Timestamp> since;    // Of the run's end.
  bool by_company = true;
  bool by_agent = true;
  bool by_model = true;
  std::set<std::string> among_agents;  // If there are any, only their runs.
};

// A key that was not grouped by is empty, as is the agent of a task that named none.
struct UsageTotal {
  std::string company;
  std::string agent;
  std::uint64_t runs = 0;
  std::uint64_t runs_of_unknown_cost = 0;
  Usage usage;  // The cost sums the known ones, and is unset if there is none.
};

std::vector<UsageTotal> total_usage(Snapshot& db, const UsageQuery& query);

}  // namespace trimus::coordinator
