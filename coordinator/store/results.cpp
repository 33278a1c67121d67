#include "coordinator/store/results.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace trimus::coordinator {
namespace {

// Costs are kept in whole millionths of a dollar, so that a sum is exact.
constexpr double kMicros = 1e6;

}  // namespace

template <>
UsageTotal Row::take() {
  UsageTotal total{.company = text(), .agent = text(), .usage = {.model = text()}};
  total.runs = take<std::uint64_t>();
  total.runs_of_unknown_cost = total.runs - take<std::uint64_t>();
  total.usage.input_tokens = take<std::uint64_t>();
  total.usage.output_tokens = take<std::uint64_t>();
  total.usage.cache_read_tokens = take<std::uint64_t>();
  total.usage.cache_write_tokens = take<std::uint64_t>();
  if (const auto micros = take_optional<std::int64_t>())
    total.usage.cost_usd = static_cast<double>(*micros) / kMicros;
  return total;
}

void insert_result(Transaction& db, const Run& run, const RunResult& result) {
  db.execute("INSERT INTO run_results (company, run_id, result) VALUES ($1, $2, $3)", run.company, run.id,
             result);
}

std::optional<RunResult> find_result(Snapshot& db, const Run& run) {
  return db.find<RunResult>("SELECT result FROM run_results WHERE company = $1 AND run_id = $2", run.company,
                            run.id);
}

void record_usage(Transaction& db, const Task& task, const Run& run, const Usage& usage) {
  std::optional<std::int64_t> micros;
  if (usage.cost_usd) micros = std::llround(*usage.cost_usd * kMicros);
  db.execute(
      "INSERT INTO run_usage (company, task_id, attempt, agent, ended_at, model, input_tokens, "
      "output_tokens, cache_read_tokens, cache_write_tokens, cost_micro_usd) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (company, task_id, attempt) "
      "DO UPDATE SET model = $6, input_tokens = $7, output_tokens = $8, cache_read_tokens = $9, "
      "cache_write_tokens = $10, cost_micro_usd = $11",
      task.company, task.id, run.attempt, task.agent.value_or(""), run.status.ended_at, usage.model,
      usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens, micros);
}

std::vector<UsageTotal> total_usage(Snapshot& db, const UsageQuery& query) {
  const auto key = [](bool wanted, const std::string& column) { return wanted ? column + ", " : "'', "; };
  Parameters parameters;
  std::string sql =
      "SELECT " + key(query.by_company, "company") + key(query.by_agent, "agent") +
      key(query.by_model, "model") +
      "COUNT(*), COUNT(cost_micro_usd), CAST(SUM(input_tokens) AS BIGINT), "
      "CAST(SUM(output_tokens) AS BIGINT), CAST(SUM(cache_read_tokens) AS BIGINT), "
      "CAST(SUM(cache_write_tokens) AS BIGINT), CAST(SUM(cost_micro_usd) AS BIGINT) FROM run_usage "
      "WHERE ended_at >= " +
      parameters.add(query.since.value_or(Timestamp()));
  if (query.company) sql += " AND company = " + parameters.add(*query.company);
  sql += parameters.and_agent_among(query.among_agents);
  return db.list<UsageTotal>(sql + " GROUP BY 1, 2, 3", parameters);
}

}  // namespace trimus::coordinator
