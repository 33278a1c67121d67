#include "coordinator/tasks/retention.h"

#include <algorithm>

#include "coordinator/store/audit.h"
#include "coordinator/store/dispatch_journal.h"
#include "coordinator/store/files.h"
#include "coordinator/store/store.h"
#include "coordinator/store/tasks.h"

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

bool delete_unwanted_files(Store& store, Timestamp cutoff) {
  const auto ids = store.read([&](Snapshot& db) { return find_unwanted_files(db, cutoff); });
  auto id = ids.begin();
  if (ids.empty()) return false;
  return repeat([&] {
    if (!store.write([&](Transaction& db) { return delete_unwanted_file(db, *id, cutoff); })) ++id;
    return id != ids.end();
  });
}

}  // namespace

Retention::Retention(Store& store, const RetentionPeriods& periods, Deadline start)
    : store_(store), periods_(periods), next_round_(start) {}

void Retention::tick(Deadline now, Timestamp wall_time) {
  if (now < next_round_) return;
  next_round_ = now + std::min({kLongestInterval, periods_.tasks, periods_.audit});
  const auto delete_older = [&](bool (*delete_some)(Transaction&, Timestamp), std::chrono::seconds age) {
    return repeat(
        [&] { return store_.write([&](Transaction& db) { return delete_some(db, wall_time - age); }); });
  };
  // In this order, since each leaves work for those after it.
  bool has_more = delete_older(delete_ended_tasks, periods_.tasks);
  has_more |= delete_unwanted_files(store_, wall_time - kUnusedFileLife);
  has_more |= delete_older(delete_old_audit_records, periods_.audit);
  has_more |= delete_older(delete_closed_journal_entries, periods_.tasks);
  has_more |= repeat([&] { return store_.release_space(); });
  if (has_more) next_round_ = now;
}

}  // namespace trimus::coordinator
