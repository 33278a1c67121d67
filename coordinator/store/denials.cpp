#include "coordinator/store/denials.h"

#include <fmt/core.h>

#include "coordinator/store/storage_use.h"

namespace trimus::coordinator {
namespace {

// False if the run has no such row yet.
bool raise_tally(Transaction& db, const Run& run, const DenialTally& tally) {
  return db.change(
             "UPDATE egress_anomaly_events SET count = CASE WHEN count < $5 THEN $5 ELSE count END, "
             "last_at = CASE WHEN count < $5 THEN $6 ELSE last_at END "
             "WHERE run_id = $1 AND name = $2 AND port = $3 AND reason = $4",
             run.id, tally.denial.name, tally.denial.port, tally.denial.reason, tally.count,
             tally.last_at) == 1;
}

void insert_tally(Transaction& db, const Run& run, const DenialTally& tally) {
  const std::int64_t seq = db.number(
      "SELECT COALESCE(MAX(seq), 0) + 1 FROM egress_anomaly_events WHERE company = $1", run.company);
  db.execute(
      "INSERT INTO egress_anomaly_events (company, seq, task_id, run_id, name, port, reason, count, "
      "first_at, last_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
      run.company, seq, run.task, run.id, tally.denial.name, tally.denial.port, tally.denial.reason,
      tally.count, tally.first_at, tally.last_at);
  // Four indexes hold the name too.
  count_for_task(db, run.company, run.task, kDenialOverhead + 5 * tally.denial.name.size());
}

std::string from_events(const CompanyId& company, const DenialFilter& filter, Parameters& parameters) {
  std::string sql = " FROM egress_anomaly_events WHERE company = " + parameters.add(company);
  if (filter.task) sql += " AND task_id = " + parameters.add(*filter.task);
  if (filter.name) sql += " AND name = " + parameters.add(*filter.name);
  if (filter.since) sql += " AND last_at >= " + parameters.add(*filter.since);
  if (!filter.among_agents.empty()) {
    sql +=
        " AND EXISTS (SELECT 1 FROM tasks WHERE tasks.company = egress_anomaly_events.company "
        "AND tasks.id = task_id" +
        parameters.and_agent_among(filter.among_agents) + ")";
  }
  return sql;
}

void add_details(Snapshot& db, const CompanyId& company, DenialFilter filter, DeniedName& group) {
  constexpr std::size_t kLatest = 20;
  filter.name = group.name;
  Parameters parameters;
  const std::string from = from_events(company, filter, parameters);
  Row totals =
      db.query("SELECT CAST(SUM(count) AS BIGINT), COUNT(DISTINCT task_id), MIN(first_at)" + from, parameters)
          .at(0);
  group.count = totals.take<std::uint64_t>();
  group.task_count = totals.take<std::uint64_t>();
  group.first_at = totals.take<Timestamp>();
  for (Row& row : db.query("SELECT reason, port, CAST(SUM(count) AS BIGINT), MAX(last_at)" + from +
                               " GROUP BY reason, port ORDER BY 4 DESC, 1, 2",
                           parameters)) {
    DenialCause cause{row.text(), row.take<std::uint16_t>(), row.take<std::uint64_t>(),
                      row.take<Timestamp>()};
    group.reasons.insert(cause.reason);
    if (cause.port != 0) group.ports.insert(cause.port);
    if (group.causes.size() < kLatest) group.causes.push_back(std::move(cause));
  }
  // Grouped by the bare column, SQLite would walk the whole company's index by task for each name.
  const std::string latest_tasks = fmt::format(
      "SELECT MIN(task_id){} GROUP BY task_id || '' ORDER BY MAX(last_at) DESC LIMIT {}", from, kLatest);
  group.tasks = db.list<TaskId>(latest_tasks, parameters);
}

}  // namespace

template <>
DenialEvent Row::take() {
  return {.company = take<CompanyId>(),
          .seq = take<std::int64_t>(),
          .task = take<TaskId>(),
          .run = take<RunId>(),
          .tally = {{text(), take<std::uint16_t>(), text()},
                    take<std::uint64_t>(),
                    take<Timestamp>(),
                    take<Timestamp>()}};
}

void record_denials(Transaction& db, const Run& run, const std::vector<DenialTally>& tallies,
                    std::size_t max_rows) {
  if (tallies.empty()) return;
  DenialTally overflow{.denial = {.name = "*", .reason = denial_reason::kOverflow},
                       .first_at = Timestamp::max()};
  // The shared row can arrive in an earlier report than the last names, and must not take a name's place.
  auto rows = db.get<std::size_t>(
      "SELECT COUNT(*) FROM egress_anomaly_events WHERE run_id = $1 AND NOT (name = $2 AND port = "
      "$3 AND reason = $4)",
      run.id, overflow.denial.name, overflow.denial.port, overflow.denial.reason);
  for (const DenialTally& tally : tallies) {
    if (tally.denial != overflow.denial) {
      if (raise_tally(db, run, tally)) continue;
      if (rows < max_rows) {
        insert_tally(db, run, tally);
        ++rows;
        continue;
      }
    }
    overflow.count += tally.count;
    overflow.first_at = std::min(overflow.first_at, tally.first_at);
    overflow.last_at = std::max(overflow.last_at, tally.last_at);
  }
  if (overflow.count > 0 && !raise_tally(db, run, overflow)) insert_tally(db, run, overflow);
}

DenialCounts count_denials(Snapshot& db, const Run& run) {
  DenialCounts counts;
  for (Row& row : db.query("SELECT reason, CAST(SUM(count) AS BIGINT) FROM egress_anomaly_events "
                           "WHERE run_id = $1 GROUP BY reason",
                           run.id))
    counts.insert({row.text(), row.take<std::uint64_t>()});
  return counts;
}

std::vector<DenialEvent> list_denial_events(Snapshot& db, const CompanyId& company,
                                            const DenialFilter& filter,
                                            std::optional<std::int64_t> before_seq, std::size_t limit) {
  Parameters parameters;
  std::string sql = "SELECT company, seq, task_id, run_id, name, port, reason, count, first_at, last_at" +
                    from_events(company, filter, parameters);
  if (before_seq) sql += " AND seq < " + parameters.add(*before_seq);
  sql += " ORDER BY seq DESC LIMIT " + parameters.add(limit);
  return db.list<DenialEvent>(sql, parameters);
}

std::vector<DeniedName> list_denied_names(Snapshot& db, const CompanyId& company, const DenialFilter& filter,
                                          const std::optional<std::pair<Timestamp, std::string>>& after,
                                          std::size_t limit) {
  Parameters parameters;
  const std::string from = from_events(company, filter, parameters);
  // A name stands where its latest denial does. One task's few are found by the task, and then sorted.
  std::string sql = fmt::format(
      "SELECT DISTINCT denied, at FROM (SELECT name AS denied, last_at{} AS at{}) AS seen "
      "WHERE NOT EXISTS (SELECT 1{} AND name = denied AND last_at > at)",
      filter.task ? " + 0" : "", from, from);
  if (after) {
    const std::string time = parameters.add(after->first);
    sql += fmt::format(" AND at <= {0} AND (at < {0} OR denied > {1})", time, parameters.add(after->second));
  }
  sql += " ORDER BY at DESC, denied LIMIT " + parameters.add(limit);
  std::vector<DeniedName> groups;
  for (Row& row : db.query(sql, parameters)) {
    groups.push_back({.name = row.text(), .last_at = row.take<Timestamp>()});
    add_details(db, company, filter, groups.back());
  }
  return groups;
}

std::vector<DenialCount> count_denials_by_step(Snapshot& db, const CompanyId& company,
                                               const DenialFilter& filter, const Steps& steps) {
  Parameters parameters;
  const std::string start = parameters.add(steps.start);
  const std::string length = parameters.add(std::chrono::milliseconds(steps.length));
  const std::string end = parameters.add(steps.end());
  // The bound on `seq` has the rows read in the order in which they lie on disk.
  const std::string sql = fmt::format(
      "SELECT (last_at - {0}) / {1}, CAST(SUM(count) AS BIGINT), COUNT(DISTINCT task_id){3} "
      "AND seq > 0 AND last_at >= {0} AND last_at < {2} GROUP BY 1",
      start, length, end, from_events(company, filter, parameters));
  std::vector<DenialCount> counts(steps.count);
  for (const auto& [step, denials, tasks] :
       db.list<std::size_t, std::uint64_t, std::uint64_t>(sql, parameters))
    counts.at(step) = {denials, tasks};
  return counts;
}

}  // namespace trimus::coordinator
