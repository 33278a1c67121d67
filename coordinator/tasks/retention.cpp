#include "coordinator/tasks/retention.h"

#include <algorithm>

#include "coordinator/store/audit.h"
#include "coordinator/store/deletion.h"
#include "coordinator/store/dispatch_journal.h"
#include "coordinator/store/store.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kLongestInterval = 1min;
// Of each kind. Leases are reviewed between ticks, and must not wait for a backlog.
constexpr int kStepsInOneTick = 10;
// Long enough to resume an upload, or to submit the task that it is for.
constexpr auto kUnusedFileLife = 24h;

// Whether the step still had work when its turns ran out.
template <class Step>
bool repeat(Step step) {
  for (int i = 0; i < kStepsInOneTick; ++i) {
    if (!step()) return false;
  }
  return true;
}

}  // namespace

Retention::Retention(Store& store, const RetentionPeriods& periods, Deadline start)
    : store_(store), periods_(periods), next_round_(start), stray_blobs_(store), mover_(store) {}

void Retention::tick(Deadline now, Timestamp wall_time) {
  if (now < next_round_) return;
  next_round_ = now + std::min({kLongestInterval, periods_.tasks, periods_.audit});
  const auto delete_older = [&](bool (*delete_some)(Transaction&, Timestamp), std::chrono::seconds age) {
    return repeat(
        [&] { return store_.write([&](Transaction& db) { return delete_some(db, wall_time - age); }); });
  };
  // In this order, since each leaves work for those after it.
  bool has_more = delete_older(delete_ended_tasks, periods_.tasks);
  has_more |= repeat([&] { return delete_unwanted_files(store_, wall_time - kUnusedFileLife); });
  has_more |= repeat([&] { return stray_blobs_.remove_some(now); });
  has_more |= delete_older(delete_old_audit_records, periods_.audit);
  has_more |= delete_older(delete_closed_journal_entries, periods_.tasks);
  has_more |= delete_older(forget_old_deleted_conversations, periods_.tasks);
  has_more |= repeat([&] { return store_.release_space(); });
  // Last, so that its failure holds up nothing else. The next tick releases the rows that it has emptied.
  repeat([&] {
    const bool has_moved = mover_.move_some();
    has_more |= has_moved;
    return has_moved;
  });
  if (has_more) next_round_ = now;
}

}  // namespace trimus::coordinator
