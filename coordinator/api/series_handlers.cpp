// What plots are drawn from.
#include "coordinator/api/activity.h"
#include "coordinator/api/handlers.h"
#include "coordinator/api/steps.h"
#include "coordinator/store/denials.h"
#include "coordinator/store/readings.h"

namespace trimus::coordinator::handlers {
namespace {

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

}  // namespace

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

http::Response get_denial_timeline(Call& call) {
  const Steps steps = read_steps(call.query(), wall_now());
  const DenialFilter filter = read_denial_filter(call);
  const std::vector<DenialCount> counts = call.services.store.read(
      [&](Snapshot& db) { return count_denials_by_step(db, call.company(), filter, steps); });
  return http::json_response(series_view(steps, [&](std::size_t step) {
    return Json{{"count", counts[step].denials}, {"tasks", counts[step].tasks}};
  }));
}

}  // namespace trimus::coordinator::handlers
