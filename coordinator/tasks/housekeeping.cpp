#include "coordinator/tasks/housekeeping.h"

#include "coordinator/store/blobs.h"
#include "shared/log/log.h"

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
  watch_disk();
  lifecycle_.expire_leases(continuity_.observe(now, store_.failures() + full_ticks_), now);
  lifecycle_.expire_queued_tasks(now);
  retention_.tick(now, wall_time);
  if (now >= next_presence_) save_presence(now);
}

// Work is refused at the disk's floor, before any write fails. So the store's failures do not show it.
void Housekeeping::watch_disk() {
  if (!store_.blobs().available_bytes()) return;
  const auto disk = store_.read([](Snapshot& db) { return db.disk_space(); });
  const bool is_full = disk && disk->above_floor() == 0;
  if (is_full || is_disk_full_) ++full_ticks_;
  if (is_full && !is_disk_full_)
    log::error(
        "the disk is full, so new tasks, files and logs are refused; make room, or use `trimus delete`");
  if (!is_full && is_disk_full_) log::info("the disk has room again");
  is_disk_full_ = is_full;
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
