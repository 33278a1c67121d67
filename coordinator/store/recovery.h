#pragma once

#include "coordinator/store/later_history.h"

// What a restore does to a store before any coordinator has it.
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
  std::int64_t held_back = 0;  // Queued ones were ended, and running ones lost their further attempts.
  std::int64_t in_doubt = 0;   // They were resumed, and may have run.
};

struct Inventory {
  std::int64_t tasks = 0;
  std::int64_t queued_tasks = 0;
  std::int64_t running_tasks = 0;
  std::int64_t valid_tokens = 0;
  std::int64_t valid_workers = 0;
};

// The first step of `recover`. It takes away whatever has been taken away since the backup: credentials,
// granted tags, rules, secrets and their values, agents, and an agent's replaced settings, what it holds and
// who may call it. It deletes the tasks that were deleted, protects the tags that have been protected since,
// and sets the latest storage quotas. It repeats no grant.
std::vector<std::string> repeat_revocations(Transaction& db, const LaterHistory& known);

struct Recovery {
  std::vector<std::string> revocations;  // A line for people about each that was repeated.
  std::int64_t audit_records = 0;        // How many were carried over.
  SettledTasks tasks;
  Inventory inventory;
};

// `current_stores` is how many stores may have been in use up to now, readable or not: a task has not run
// only if each of them says so.
Recovery recover(Transaction& db, const LaterHistory& known, int current_stores, Unfinished choice,
                 const Actor& actor);

// Tells every company's audit that the store was restored or moved, and counts what it holds.
Inventory record_new_store(Transaction& db, const Actor& actor, const std::string& action,
                           const std::string& detail);

}  // namespace trimus::coordinator
