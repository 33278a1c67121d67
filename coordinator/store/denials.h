#pragma once

#include <map>

#include "coordinator/store/history.h"
#include "coordinator/store/tasks.h"
#include "shared/model/denial.h"

// What each company's allowlist refused.
namespace trimus::coordinator {

struct DenialEvent {
  CompanyId company;
  std::int64_t seq = 0;
  TaskId task;
  RunId run;
  DenialTally tally;
};

// Those of one name that had the same reason and port.
struct DenialCause {
  std::string reason;
  std::uint16_t port = 0;  // 0 for a lookup.
  std::uint64_t count = 0;
  Timestamp last_at;
};

// All of a company's denials of one name.
struct DeniedName {
  std::string name;
  std::uint64_t count = 0;
  std::uint64_t task_count = 0;
  Timestamp first_at;
  Timestamp last_at;
  std::set<std::string> reasons;
  std::set<std::uint16_t> ports;    // Of connections; a lookup has none.
  std::vector<TaskId> tasks;        // The latest twenty.
  std::vector<DenialCause> causes;  // The same.
};

struct DenialFilter {
  std::optional<TaskId> task;
  std::optional<std::string> name;
  std::optional<Timestamp> since;
  std::set<std::string> among_agents;  // If there are any, only those of their tasks.
};

// Counts are totals, so a repeat changes nothing. Past `max_rows` for the run, the rest share one row.
void record_denials(Transaction& db, const Run& run, const std::vector<DenialTally>& tallies,
                    std::size_t max_rows);
using DenialCounts = std::map<std::string, std::uint64_t>;  // By reason.
DenialCounts count_denials(Snapshot& db, const Run& run);
// The most recently first seen come first.
std::vector<DenialEvent> list_denial_events(Snapshot& db, const CompanyId& company,
                                            const DenialFilter& filter,
                                            std::optional<std::int64_t> before_seq, std::size_t limit);
// The most recently denied come first. `after` is the last_at and name that ended the previous page.
std::vector<DeniedName> list_denied_names(Snapshot& db, const CompanyId& company, const DenialFilter& filter,
                                          const std::optional<std::pair<Timestamp, std::string>>& after,
                                          std::size_t limit);

struct DenialCount {
  std::uint64_t denials = 0;
  std::uint64_t tasks = 0;
};

// One for each step. A run's equal denials share a row, so they all count at the time of the last.
std::vector<DenialCount> count_denials_by_step(Snapshot& db, const CompanyId& company,
                                               const DenialFilter& filter, const Steps& steps);

}  // namespace trimus::coordinator
