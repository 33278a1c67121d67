#include "coordinator/tasks/housekeeping.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;

constexpr auto kChoreInterval = 1min;

}  // namespace

// A worker renews every third of a lease, so a stall of under half a lease cannot make one lapse.
Housekeeping::Housekeeping(Store& store, Scheduler& scheduler, Lifecycle& lifecycle,
                           const RetentionPeriods& periods, Deadline start)
    : store_(store),
      scheduler_(scheduler),
      lifecycle_(lifecycle),
      retention_(store, periods, start),
      continuity_(start, Clock::duration(scheduler.terms().lease) / 2),
      next_presence_(start + kChoreInterval) {}

Clock::duration Housekeeping::interval() const {
  return std::min<Clock::duration>(Clock::duration(scheduler_.terms().lease) / 10, 500ms);
}

void Housekeeping::tick(Deadline now, Timestamp wall_time) {
  scheduler_.lapse_offers(now);
  lifecycle_.expire_leases(continuity_.observe(now, store_.failures()), now);
  lifecycle_.expire_queued_tasks(now);
  retention_.tick(now, wall_time);
  if (now >= next_presence_) save_presence(now);
}

void Housekeeping::save_presence(Deadline now) {
  next_presence_ = now + kChoreInterval;
  const auto saved = store_.read(list_last_seen);
  store_.write([&](Transaction& db) {
    for (const auto& [worker, saved_at] : saved) {
      const auto seen_at = scheduler_.presence(worker, now).last_seen_at;
      if (seen_at && seen_at != saved_at) save_last_seen(db, worker, *seen_at);
    }
  });
}

}  // namespace trimus::coordinator
