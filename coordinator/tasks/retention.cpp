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

}  // namespace

Retention::Retention(Store& store, const RetentionPeriods& periods, Deadline start)
    : store_(store), periods_(periods), next_round_(start) {}

void Retention::tick(Deadline now, Timestamp wall_time) {
  if (now < next_round_) return;
  next_round_ = now + std::min({kLongestInterval, periods_.tasks, periods_.audit});
  // In this order, since each leaves work for those after it.
  bool has_more = delete_old_tasks(wall_time);
  has_more |= delete_unwanted_files(wall_time);
  has_more |= delete_old_audit(wall_time);
  has_more |= delete_old_journal_entries(wall_time);
  has_more |= release_space();
  if (has_more) next_round_ = now;
}

bool Retention::delete_old_tasks(Timestamp wall_time) {
  const Timestamp cutoff = wall_time - periods_.tasks;
  return repeat(
      [&] { return store_.write([&](Transaction& db) { return delete_ended_tasks(db, cutoff); }); });
}

bool Retention::delete_unwanted_files(Timestamp wall_time) {
  const Timestamp cutoff = wall_time - kUnusedFileLife;
  const auto ids = store_.read([&](Snapshot& db) { return find_unwanted_files(db, cutoff); });
  if (ids.empty()) return false;
  auto id = ids.begin();
  return repeat([&] {
    if (!store_.write([&](Transaction& db) { return delete_unwanted_file(db, *id, cutoff); })) ++id;
    return id != ids.end();
  });
}

bool Retention::delete_old_audit(Timestamp wall_time) {
  const Timestamp cutoff = wall_time - periods_.audit;
  return repeat(
      [&] { return store_.write([&](Transaction& db) { return delete_old_audit_records(db, cutoff); }); });
}

bool Retention::delete_old_journal_entries(Timestamp wall_time) {
  const Timestamp cutoff = wall_time - periods_.tasks;
  return repeat([&] {
    return store_.write([&](Transaction& db) { return delete_closed_journal_entries(db, cutoff); });
  });
}

bool Retention::release_space() {
  return repeat([&] { return store_.release_space(); });
}

}  // namespace trimus::coordinator
