#include "coordinator/store/recovery.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/store/accounts.h"
#include "coordinator/store/tasks.h"

namespace trimus::coordinator {
namespace {

// A `failure.reason` that only a restore gives.
constexpr const char* kRestored = "restored";
constexpr std::string_view kResumedInDoubt = "; unfinished tasks resumed";

Status ended_by_restore(State state, std::string_view message, Timestamp now) {
  return Status::ended({.state = state, .failure = Failure{kRestored, std::string(message)}}, now);
}

// Its real outcome would promise a log and files that are not here.
Status overtaken(State since, Timestamp now) {
  if (since == State::cancelled)
    return ended_by_restore(since, "it was cancelled after the backup was made", now);
  return ended_by_restore(
      State::lost,
      fmt::format("it went on after the backup was made, and its state was {} before the restore",
                  to_string(since)),
      now);
}

// Revoked tokens and peers, but for the tokens whose admin chose to keep their tasks.
std::set<std::string> revoked_submitters(Snapshot& db) {
  std::set<std::string> ids;
  for (Row& row : db.query("SELECT id FROM peers WHERE revoked_at IS NOT NULL")) ids.insert(row.text());
  std::map<std::string, std::string> details;
  for (Row& row :
       db.query("SELECT target, detail FROM audit_records WHERE action = 'token.revoke' ORDER BY seq")) {
    const std::string id = row.text();
    details[id] = row.text();
  }
  for (Row& row : db.query("SELECT id FROM tokens WHERE revoked_at IS NOT NULL")) {
    const std::string id = row.text();
    if (!details[id].ends_with("; its tasks were kept")) ids.insert(id);
  }
  return ids;
}

class TaskSettler {
 public:
  TaskSettler(Transaction& db, const LaterHistory& known, int current_stores, Unfinished choice,
              Timestamp now)
      : db_(db), known_(known), current_stores_(current_stores), choice_(choice), now_(now) {
    // What that restore left queued may have run before it, and the stores since cannot know.
    if (std::ranges::any_of(known.records, [](const AuditRecord& record) {
          return record.change.action == "instance.restore" &&
                 record.change.detail.ends_with(kResumedInDoubt);
        }))
      current_stores_ = 0;
  }

  void settle(Task& task) {
    int confirmations = 0;
    bool was_cancelled = false;
    for (auto [entry, end] = known_.tasks.equal_range({task.company.str(), task.id.str()}); entry != end;
         ++entry) {
      const LaterHistory::TaskRow& since = entry->second;
      if (since.attempts < task.attempts) continue;
      if (since.attempts > task.attempts || has_ended(since.state)) return end_overtaken(task, since);
      // The same run goes on, or the task waits for its next.
      was_cancelled |= since.cancel_requested;
      if (since.is_current) ++confirmations;
    }
    if (was_cancelled && !task.cancel_requested) {
      ++settled.overtaken;
      cancel(task, "it was cancelled after the backup was made");
    } else if (choice_ == Unfinished::cancel) {
      ++settled.cancelled;
      cancel(task, "it was queued in a backup, and the restore cancelled it");
    } else if (revoked_.contains(task.submitted_by.str()) && !task.cancel_requested) {
      ++settled.cancelled;
      cancel(task, "it was queued in a backup, and its submitter has been revoked");
    } else if (current_stores_ == 0 || confirmations < current_stores_) {
      doubt(task);
    }
  }

  SettledTasks settled;

 private:
  void end_overtaken(Task& task, const LaterHistory::TaskRow& since) {
    ++settled.overtaken;
    if (task.status.state == State::running) {
      Run run = find_attempt(db_, task, task.attempts).value();
      run.status = overtaken(since.state, now_);
      run.reported = since.run_is_reported;
      update_run(db_, run);
    }
    task.status = overtaken(since.state, now_);
    update_task(db_, task);
  }

  // A queued task ends. A running one is asked to.
  void cancel(Task& task, std::string_view why) {
    task.cancel_requested = true;
    if (task.status.state == State::queued) task.status = ended_by_restore(State::cancelled, why, now_);
    update_task(db_, task);
  }

  // A run that is still going on may finish, since that starts nothing.
  void doubt(Task& task) {
    if (!task.may_run_again()) return;
    if (choice_ == Unfinished::resume) {
      ++settled.in_doubt;
      return;
    }
    ++settled.held_back;
    if (task.status.state == State::running) {
      db_.execute("UPDATE tasks SET max_attempts = attempts WHERE company = $1 AND id = $2", task.company,
                  task.id);
    } else {
      task.status = ended_by_restore(State::lost, kMayHaveRun, now_);
      update_task(db_, task);
    }
  }

  Transaction& db_;
  const LaterHistory& known_;
  int current_stores_;
  const Unfinished choice_;
  const Timestamp now_;
  const std::set<std::string> revoked_ = revoked_submitters(db_);
};

}  // namespace

SettledTasks settle_unfinished_tasks(Transaction& db, const LaterHistory& known, int current_stores,
                                     Unfinished choice, Timestamp now) {
  TaskSettler settler(db, known, current_stores, choice, now);
  for (const Company& company : list_companies(db)) {
    for (const State state : {State::queued, State::running})
      for_each_task(db, company.id, state, [&](Task& task) { settler.settle(task); });
  }
  // With no saved state, a dispatcher would take the run for one that has not made its call yet.
  if (choice != Unfinished::resume) db.execute("DELETE FROM dispatch_journal WHERE state = ''");
  return settler.settled;
}

std::string describe_restore(Timestamp backup_time, Unfinished choice, const SettledTasks& settled) {
  std::string detail = "back to " + format_timestamp(backup_time);
  if (choice == Unfinished::cancel) detail += "; unfinished tasks cancelled";
  if (settled.in_doubt > 0) detail += kResumedInDoubt;
  return detail;
}

std::int64_t copy_audit_records(Transaction& db, const LaterHistory& known) {
  std::set<CompanyId> companies;
  for (const Company& company : list_companies(db)) companies.insert(company.id);
  std::int64_t copied = 0;
  for (const AuditRecord& record : known.records) {
    if (record.at < known.audit_start) continue;
    Change change = record.change;
    std::erase_if(change.companies, [&](const CompanyId& id) { return !companies.contains(id); });
    insert_audit_record(db, record.actor, change, record.at);
    ++copied;
  }
  return copied;
}

void expire_invitations(Transaction& db, Timestamp now) {
  db.execute("UPDATE invitations SET expires_at = $1 WHERE expires_at > $1", now);
}

Inventory take_inventory(Snapshot& db, Timestamp now) {
  return {
      .tasks = db.number("SELECT COUNT(*) FROM tasks"),
      .queued_tasks = db.number("SELECT COUNT(*) FROM tasks WHERE state = 'queued'"),
      .running_tasks = db.number("SELECT COUNT(*) FROM tasks WHERE state = 'running'"),
      .valid_tokens = db.number(
          "SELECT COUNT(*) FROM tokens WHERE revoked_at IS NULL AND (expires_at IS NULL OR expires_at > $1)",
          now),
      .valid_workers = db.number(
          "SELECT COUNT(*) FROM workers WHERE revoked_at IS NULL AND id NOT IN (SELECT id FROM peers)")};
}

}  // namespace trimus::coordinator
