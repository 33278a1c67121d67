#pragma once

#include "coordinator/store/sql.h"
#include "shared/model/ids.h"
#include "shared/model/outcome.h"

// What happened in a company, and when. It is read from the rows that tasks leave anyway, so nothing is
// written for its sake.
namespace trimus::coordinator {

// A stretch of time in equal steps. Each step includes its start, and not its end.
struct Steps {
  Timestamp start;
  std::chrono::seconds length{1};
  std::size_t count = 0;

  Timestamp start_of(std::size_t step) const { return start + length * static_cast<std::int64_t>(step); }
  Timestamp end() const { return start_of(count); }
  std::optional<std::size_t> step_of(Timestamp time) const {
    if (time < start || time >= end()) return std::nullopt;
    return static_cast<std::size_t>((time - start) / length);
  }
};

// A stay in the queue.
struct Stay {
  Timestamp from;
  std::optional<Timestamp> until;  // Unset while it lasts.
};

struct TaskHistory {
  State state = State::queued;
  Timestamp created_at;
  std::optional<Timestamp> started_at;
  std::optional<Timestamp> ended_at;
  std::vector<Stay> later_stays;  // Those after an attempt.

  Stay first_stay() const { return {created_at, started_at ? started_at : ended_at}; }
};

// Every task that was queued, was running or ended within the steps, in no order.
void for_each_history(Snapshot& db, const CompanyId& company, const Steps& steps,
                      const std::function<void(const TaskHistory&)>& visit);

struct Spend {
  std::uint64_t input_tokens = 0;
  std::uint64_t output_tokens = 0;
  double cost_usd = 0;  // The known costs.
  std::uint64_t runs_of_unknown_cost = 0;
};

// One for each step, of the runs that ended in it.
std::vector<Spend> spend_by_step(Snapshot& db, const CompanyId& company, const Steps& steps);

}  // namespace trimus::coordinator
