#include "coordinator/store/readings.h"

#include "coordinator/store/denials.h"

namespace trimus::coordinator {

// The answer is at or before the first task that has not run yet, and only retries can stand before that.
std::optional<Timestamp> find_earliest_queued_at(Snapshot& db, const CompanyId& company) {
  return db
      .query(
          "SELECT MIN(queued_at) FROM (SELECT COALESCE(requeued_at, created_at) AS queued_at FROM tasks "
          "WHERE company = $1 AND state = 'queued' ORDER BY seq LIMIT 1000) AS front",
          company)
      .at(0)
      .take_optional<Timestamp>();
}

std::uint64_t count_running_tasks(Snapshot& db, const CompanyId& company) {
  return static_cast<std::uint64_t>(
      db.number("SELECT COUNT(*) FROM tasks WHERE company = $1 AND state = 'running'", company));
}

DenialCounts count_denials(Snapshot& db, const Run& run) {
  DenialCounts counts;
  for (Row& row : db.query("SELECT reason, CAST(SUM(count) AS BIGINT) FROM egress_anomaly_events "
                           "WHERE run_id = $1 GROUP BY reason",
                           run.id)) {
    std::string reason = row.text();
    counts.emplace(std::move(reason), row.take<std::uint64_t>());
  }
  return counts;
}

}  // namespace trimus::coordinator
