#include "coordinator/tasks/task_meters.h"

#include "coordinator/model/failure_reasons.h"
#include "coordinator/store/denials.h"
#include "shared/model/denial.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;

constexpr auto kBounds =
    std::to_array<Histogram::Duration>({10ms, 50ms, 250ms, 1s, 5s, 15s, 1min, 5min, 15min, 1h, 4h, 24h});

constexpr std::string_view kOther = "other";
constexpr auto kDenialReasons = std::to_array<std::string_view>(
    {denial_reason::kNotAllowed, denial_reason::kPortNotAllowed, denial_reason::kInvalidName,
     denial_reason::kRawAddress, denial_reason::kHostMismatch, denial_reason::kUnreadableRequest,
     denial_reason::kPrivateAddress, denial_reason::kForbiddenAddress, denial_reason::kRuleRemoved,
     denial_reason::kRateLimited, denial_reason::kOverflow, denial_reason::kModelProvider});

std::string_view denial_label(std::string_view word) {
  const auto* found = std::ranges::find(kDenialReasons, word);
  return found == kDenialReasons.end() ? kOther : *found;
}

}  // namespace

// A rate misses the first step of a series that did not start at zero.
TaskMeters::Meters::Meters() : waits(kBounds), run_times(kBounds) {
  for (const State state : {State::succeeded, State::failed, State::timed_out, State::cancelled, State::lost})
    totals.tasks_ended[to_string(state)] = totals.runs_ended[to_string(state)] = 0;
  for (const std::string_view word : kDenialReasons) totals.denials[word] = 0;
  totals.denials[kOther] = 0;
}

void TaskMeters::task_submitted(const Task& task) {
  const std::lock_guard lock(mutex_);
  ++companies_[task.company].totals.submitted;
}

void TaskMeters::task_ended(const Task& task) {
  const std::lock_guard lock(mutex_);
  ++companies_[task.company].totals.tasks_ended[to_string(task.status.state)];
}

void TaskMeters::run_started(const Task& task, const Run& run) {
  const std::lock_guard lock(mutex_);
  companies_[task.company].waits.add(run.started_at - task.queued_at());
}

void TaskMeters::run_ended(const Run& run) {
  const std::lock_guard lock(mutex_);
  Meters& meters = companies_[run.company];
  ++meters.totals.runs_ended[to_string(run.status.state)];
  if (run.status.failure) {
    const auto known = failure_reasons().find(run.status.failure->reason);
    ++meters.totals.run_failures[known == failure_reasons().end() ? kOther : known->first];
  }
  if (run.status.ended_at) meters.run_times.add(*run.status.ended_at - run.started_at);
}

void TaskMeters::denials_grew(const CompanyId& company, const DenialCounts& before,
                              const DenialCounts& after) {
  const std::lock_guard lock(mutex_);
  Counts& denials = companies_[company].totals.denials;
  for (const auto& [word, count] : after) {
    const auto earlier = before.find(word);
    denials[denial_label(word)] += count - (earlier == before.end() ? 0 : earlier->second);
  }
}

TaskMeters::Reading TaskMeters::read(const CompanyId& company) const {
  const std::lock_guard lock(mutex_);
  const Meters& meters = companies_[company];
  return {meters.totals, meters.waits.read(), meters.run_times.read()};
}

}  // namespace trimus::coordinator
