#pragma once

#include "coordinator/store/sql.h"

// What a restore does to a store before any coordinator has it. `later` is the store of the same instance
// that it replaces, which knows what has happened since the backup. A number that is returned is how many
// it changed.
namespace trimus::coordinator {

// Of tokens, workers and peers. A worker that was removed comes back revoked.
std::int64_t repeat_revocations(Transaction& db, Snapshot& later);
// Ends the unfinished tasks that have since started again or ended, so that they do not run twice.
std::int64_t end_overtaken_tasks(Transaction& db, Snapshot& later, Timestamp now);
// Those from `since` on, so that a restore erases nobody's tracks.
std::int64_t copy_audit_records(Transaction& db, Snapshot& later, Timestamp since);

// They may have been spent since.
void expire_invitations(Transaction& db, Timestamp now);
// A queued task ends. A running one is asked to.
std::int64_t cancel_unfinished_tasks(Transaction& db, Timestamp now);

struct Inventory {
  std::int64_t tasks = 0;
  std::int64_t queued_tasks = 0;
  std::int64_t running_tasks = 0;
  std::int64_t valid_tokens = 0;
  std::int64_t valid_workers = 0;
};
Inventory take_inventory(Snapshot& db, Timestamp now);

}  // namespace trimus::coordinator
