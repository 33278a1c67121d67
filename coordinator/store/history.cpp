#include "coordinator/store/history.h"

#include <limits>

namespace trimus::coordinator {
namespace {

// Rows are read in pages, so that a million of them are never in memory at once.
constexpr std::size_t kHistoryPageRows = 2000;

// The index tasks_by_company_end holds all of these.
const std::string kSelectHistories =
    "SELECT seq, state, created_at, started_at, ended_at, requeued_at FROM tasks "
    "WHERE company = $1 AND created_at < $2 AND ";

struct HistoryRow {
  std::int64_t seq = 0;
  TaskHistory history;
  std::optional<Timestamp> requeued_at;
};

HistoryRow read_history(Row& row) {
  return {.seq = row.take<std::int64_t>(),
          .history = {.state = parse_state(row.text()),
                      .created_at = row.take<Timestamp>(),
                      .started_at = row.take_optional<Timestamp>(),
                      .ended_at = row.take_optional<Timestamp>()},
          .requeued_at = row.take_optional<Timestamp>()};
}

std::vector<Stay> stays_after_attempts(Snapshot& db, const CompanyId& company, const HistoryRow& task) {
  std::vector<Stay> stays;
  std::optional<Timestamp> last_end;
  for (const auto& [started_at, ended_at] : db.list<Timestamp, std::optional<Timestamp>>(
           "SELECT started_at, ended_at FROM runs WHERE company = $1 AND task_id = "
           "(SELECT id FROM tasks WHERE company = $1 AND seq = $2) ORDER BY attempt",
           company, task.seq)) {
    if (last_end) stays.push_back({*last_end, started_at});
    last_end = ended_at;
  }
  // It went back to the queue after its latest run too.
  if (last_end && last_end == task.requeued_at) stays.push_back({*last_end, task.history.ended_at});
  return stays;
}

}  // namespace

void for_each_history(Snapshot& db, const CompanyId& company, const Steps& steps,
                      const std::function<void(const TaskHistory&)>& visit) {
  const auto walk = [&](const auto& page_after) {
    HistoryRow last{.seq = std::numeric_limits<std::int64_t>::min(), .history = {.ended_at = steps.start}};
    for (Rows page = page_after(last); !page.empty(); page = page_after(last)) {
      for (Row& row : page) {
        last = read_history(row);
        if (last.requeued_at) last.history.later_stays = stays_after_attempts(db, company, last);
        visit(last.history);
      }
    }
  };
  walk([&](const HistoryRow& last) {
    return db.query(kSelectHistories +
                        "ended_at IS NOT NULL AND (ended_at, seq) > ($3, $4) ORDER BY ended_at, seq LIMIT $5",
                    company, steps.end(), last.history.ended_at, last.seq, kHistoryPageRows);
  });
  for (const State state : {State::queued, State::running}) {
    walk([&](const HistoryRow& last) {
      return db.query(kSelectHistories + "state = $3 AND seq > $4 ORDER BY seq LIMIT $5", company,
                      steps.end(), state, last.seq, kHistoryPageRows);
    });
  }
}

std::vector<Spend> spend_by_step(Snapshot& db, const CompanyId& company, const Steps& steps) {
  std::vector<Spend> spend;
  spend.reserve(steps.count);
  // A range of the index for each step is quicker than GROUP BY, which would sort every row.
  for (std::size_t step = 0; step < steps.count; ++step) {
    Rows rows = db.query(
        "SELECT CAST(COALESCE(SUM(input_tokens), 0) AS BIGINT), "
        "CAST(COALESCE(SUM(output_tokens), 0) AS BIGINT), CAST(COALESCE(SUM(cost_micro_usd), 0) AS BIGINT), "
        "COUNT(*) - COUNT(cost_micro_usd) FROM run_usage "
        "WHERE company = $1 AND ended_at >= $2 AND ended_at < $3",
        company, steps.start_of(step), steps.start_of(step + 1));
    Row& row = rows.at(0);
    spend.push_back({.input_tokens = row.take<std::uint64_t>(),
                     .output_tokens = row.take<std::uint64_t>(),
                     .cost_usd = static_cast<double>(row.take<std::int64_t>()) / 1e6,
                     .runs_of_unknown_cost = row.take<std::uint64_t>()});
  }
  return spend;
}

}  // namespace trimus::coordinator
