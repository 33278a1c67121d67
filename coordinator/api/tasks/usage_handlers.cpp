// Totals of tokens and cost, and what a company's tasks did over time.
#include <fmt/core.h>

#include "coordinator/api/common/parameters.h"
#include "coordinator/api/common/steps.h"
#include "coordinator/api/tasks/activity.h"
#include "coordinator/api/tasks/routes.h"
#include "coordinator/http/paging.h"
#include "coordinator/store/results.h"
#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

Json usage_view(const UsageTotal& total) {
  const Usage& usage = total.usage;
  return {
      {"company", null_if_empty(total.company)},      {"agent", null_if_empty(total.agent)},
      {"model", null_if_empty(usage.model)},          {"runs", total.runs},
      {"input_tokens", usage.input_tokens},           {"output_tokens", usage.output_tokens},
      {"cache_read_tokens", usage.cache_read_tokens}, {"cache_write_tokens", usage.cache_write_tokens},
      {"cost_usd", json_of(usage.cost_usd)},          {"runs_of_unknown_cost", total.runs_of_unknown_cost}};
}

void read_grouping(const Field& field, UsageQuery& query) {
  const std::vector<std::string> known{"company", "agent", "model"};
  std::set<std::string> keys;
  for (const std::string& word : field.words()) {
    const std::string key = to_lower(word);
    if (std::ranges::count(known, key) == 0)
      field.fail("unknown key " + quote(word) + "; " + suggest(key, known));
    keys.insert(key);
  }
  query.by_company = keys.contains("company");
  query.by_agent = keys.contains("agent");
  query.by_model = keys.contains("model");
}

http::Response get_usage(Call& call) {
  const Paging paging(call.query());
  UsageQuery query{.company = call.company_to_list(), .among_agents = call.token().agents};
  if (const auto since = call.query().find("since")) query.since = since->timestamp();
  if (const auto keys = call.query().find("by")) read_grouping(*keys, query);
  return paging.reply_sorted(
      call.services.store.read([&](Snapshot& db) { return total_usage(db, query); }),
      [](const UsageTotal& total) {
        return fmt::format("{} {} {}", total.company, total.agent, total.usage.model);
      },
      usage_view);
}

Json wait_view(const std::optional<WaitSummary>& wait) {
  if (!wait) return nullptr;
  const auto seconds = [](std::chrono::duration<double> time) { return time.count(); };
  return {{"median", seconds(wait->median)}, {"p95", seconds(wait->p95)}, {"max", seconds(wait->max)}};
}

Json activity_view(const Activity& activity) {
  Json outcomes = Json::object();
  for (const State state : {State::succeeded, State::failed, State::timed_out, State::cancelled, State::lost})
    outcomes[std::string(to_string(state))] = activity.ended.contains(state) ? activity.ended.at(state) : 0;
  return {{"submitted", activity.submitted},
          {"queued", activity.most_queued},
          {"started", activity.started},
          {"wait_seconds", wait_view(activity.wait)},
          {"outcomes", std::move(outcomes)},
          {"input_tokens", activity.spend.input_tokens},
          {"output_tokens", activity.spend.output_tokens},
          {"cost_usd", activity.spend.cost_usd},
          {"runs_of_unknown_cost", activity.spend.runs_of_unknown_cost}};
}

http::Response get_activity(Call& call) {
  const Steps steps = read_steps(call.query(), wall_now());
  const std::vector<Activity> activity =
      call.services.store.read([&](Snapshot& db) { return activity_by_step(db, call.company(), steps); });
  Json view = series_view(steps, [&](std::size_t step) { return activity_view(activity[step]); });
  view["queued"] = call.services.scheduler.queued_count(call.company());
  view["running"] =
      call.services.store.read([&](Snapshot& db) { return count_running_tasks(db, call.company()); });
  return http::json_response(view);
}

}  // namespace

std::vector<Route> usage_routes() {
  return {
      {"GET", "/v1/usage", Role::viewer, get_usage, {"company", "since", "by", "cursor", "limit"}},
      {"GET", kCompanyPath + "/activity", Role::viewer, get_activity, {"period", "step", "until"}},
  };
}

}  // namespace trimus::coordinator
