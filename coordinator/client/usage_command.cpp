#include <nlohmann/json.hpp>

#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/json/field.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

constexpr const char* kCounts[] = {"runs",
                                   "input_tokens",
                                   "output_tokens",
                                   "cache_read_tokens",
                                   "cache_write_tokens",
                                   "runs_of_unknown_cost"};

Json sum_of(const Json& rows) {
  Json sum{{"cost_usd", nullptr}};
  for (const Json& row : rows) {
    for (const char* key : kCounts) sum[key] = sum.value(key, std::uint64_t{0}) + Field(row).at(key).count();
    if (const Json& cost = row.at("cost_usd"); !cost.is_null())
      sum["cost_usd"] =
          cost.get<double>() + (sum["cost_usd"].is_null() ? 0.0 : sum["cost_usd"].get<double>());
  }
  return sum;
}

std::string cost_of(const Json& row) {
  std::string cost = format_cost(row.at("cost_usd"));
  const std::uint64_t unknown = Field(row).at("runs_of_unknown_cost").count();
  if (unknown == 0 || row.at("cost_usd").is_null()) return cost;
  return cost + " + unknown for " + std::to_string(unknown) + (unknown == 1 ? " run" : " runs");
}

void usage(Context& context) {
  std::vector<std::string> keys = split_list(to_lower(context.text("--by")));
  if (keys.empty()) keys = {"company", "agent", "model"};
  http::Query query{{"by", join(keys, ",")}};
  if (const auto since = context.parsed("--since", parse_moment)) query["since"] = *since;
  Json rows = context.list("/v1/usage", query);
  if (context.wants_json()) return print_json(rows);

  if (rows.size() > 1) {
    Json sum = sum_of(rows);
    sum[keys.front()] = "(total)";
    rows.push_back(std::move(sum));
  }
  for (Json& row : rows) row["cost"] = cost_of(row);
  std::vector<Column> columns{"runs",
                              {"INPUT", "input_tokens"},
                              {"OUTPUT", "output_tokens"},
                              {"CACHE READ", "cache_read_tokens"},
                              {"CACHE WRITE", "cache_write_tokens"},
                              "cost"};
  for (auto key = keys.rbegin(); key != keys.rend(); ++key)
    columns.insert(columns.begin(), {to_upper(*key), *key});
  context.print_table(rows, columns,
                      context.has("--since") ? "no agent's run ended in that time" : "no agent has run yet");
}

}  // namespace

Subcommand usage_command() {
  return command("usage", "Total the tokens and cost of agents' runs", "trimus usage --since 30d --by agent",
                 usage,
                 {{"--since WHEN", "A duration, as in 7d, or an RFC 3339 time"},
                  {"--by KEY...", "company, agent or model (default: all three)"},
                  kOnlyCompany,
                  kJson});
}

}  // namespace trimus::cli
