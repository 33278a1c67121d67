#include "coordinator/api/tasks/activity.h"

#include <algorithm>

namespace trimus::coordinator {
namespace {

using std::chrono::milliseconds;

// Finds the queue's peaks from the stays in it. Sampling would miss a burst that came and went in one step.
class QueueDepth {
 public:
  explicit QueueDepth(const Steps& steps) : steps_(steps), changes_(steps.count) {}

  void add(const Stay& stay) {
    const Timestamp from = std::max(stay.from, steps_.start);
    const Timestamp until = std::min(stay.until.value_or(Timestamp::max()), steps_.end());
    if (from >= until) return;
    note(from, 1);
    note(until, -1);
  }

  std::vector<std::uint64_t> peaks() {
    std::vector<std::uint64_t> peaks;
    std::int64_t depth = 0;
    for (std::vector<Change>& changes : changes_) {
      // Within a millisecond, those that leave go first.
      std::ranges::sort(changes);
      const Timestamp start = steps_.start_of(peaks.size());
      std::int64_t peak = 0;
      for (const auto& [time, change] : changes) {
        if (time > start) peak = std::max(peak, depth);
        depth += change;
      }
      peaks.push_back(static_cast<std::uint64_t>(std::max(peak, depth)));
    }
    return peaks;
  }

 private:
  using Change = std::pair<Timestamp, int>;

  void note(Timestamp time, int change) {
    if (const auto step = steps_.step_of(time)) changes_[*step].emplace_back(time, change);
  }

  Steps steps_;
  std::vector<std::vector<Change>> changes_;
};

std::optional<WaitSummary> summarise(std::vector<milliseconds> waits) {
  if (waits.empty()) return std::nullopt;
  std::ranges::sort(waits);
  const auto percentile = [&](std::size_t percent) { return waits[(waits.size() * percent + 99) / 100 - 1]; };
  return WaitSummary{percentile(50), percentile(95), waits.back()};
}

}  // namespace

std::vector<Activity> activity_by_step(Snapshot& db, const CompanyId& company, const Steps& steps) {
  std::vector<Activity> activity(steps.count);
  std::vector<std::vector<milliseconds>> waits(steps.count);
  QueueDepth depth(steps);
  for_each_history(db, company, steps, [&](const TaskHistory& task) {
    depth.add(task.first_stay());
    for (const Stay& stay : task.later_stays) depth.add(stay);
    if (const auto step = steps.step_of(task.created_at)) ++activity[*step].submitted;
    if (task.started_at) {
      // The wall clock may have been set back in between.
      const milliseconds wait = std::max(*task.started_at - task.created_at, milliseconds(0));
      if (const auto step = steps.step_of(*task.started_at)) waits[*step].push_back(wait);
    }
    if (task.ended_at) {
      if (const auto step = steps.step_of(*task.ended_at)) ++activity[*step].ended[task.state];
    }
  });

  const std::vector<std::uint64_t> peaks = depth.peaks();
  const std::vector<Spend> spend = spend_by_step(db, company, steps);
  for (std::size_t step = 0; step < steps.count; ++step) {
    activity[step].most_queued = peaks[step];
    activity[step].started = waits[step].size();
    activity[step].wait = summarise(std::move(waits[step]));
    activity[step].spend = spend[step];
  }
  return activity;
}

}  // namespace trimus::coordinator
