#pragma once

#include "coordinator/store/later_history.h"

// What a restore does to a store before any coordinator has it. revocations.h has the rest.
namespace trimus::coordinator {

// What becomes of the backup's queued and running tasks.
enum class Unfinished {
  hold_back,  // One starts only if it is certain not to have run since.
  resume,     // One starts unless it is known to have run since.
  cancel,
};

// A number of tasks each.
struct SettledTasks {
  std::int64_t overtaken = 0;  // They went on, or were cancelled, after the backup.
  std::int64_t cancelled = 0;  // On request, or because their submitter is revoked.
  std::int64_t held_back =
      0;  // Queued ones that were ended, and running ones that lost their further attempts.
  std::int64_t in_doubt = 0;  // They were resumed, and may have run.
};

// Call it after the revocations and the audit have been carried over. `current_stores` is how many stores
// may have been in use up to now, readable or not: a task has not run only if each of them says so.
SettledTasks settle_unfinished_tasks(Transaction& db, const LaterHistory& known, int current_stores,
                                     Unfinished choice, Timestamp now);
// The detail of a restore's own audit record, which tells later restores what it did.
std::string describe_restore(Timestamp backup_time, Unfinished choice, const SettledTasks& settled);

// Those that the backup lacks, so that a restore erases nobody's tracks. Returns their number.
std::int64_t copy_audit_records(Transaction& db, const LaterHistory& known);
// They may have been spent since.
void expire_invitations(Transaction& db, Timestamp now);

struct Inventory {
  std::int64_t tasks = 0;
  std::int64_t queued_tasks = 0;
  std::int64_t running_tasks = 0;
  std::int64_t valid_tokens = 0;
  std::int64_t valid_workers = 0;
};
Inventory take_inventory(Snapshot& db, Timestamp now);

}  // namespace trimus::coordinator
