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
  std::map<std::string, std::string> details;
  for (const auto& [id, detail] : db.list<std::string, std::string>(
           "SELECT target, detail FROM audit_records WHERE action = 'token.revoke' ORDER BY seq"))
    details[id] = detail;
  std::set<std::string> ids;
  for (const std::string& id :
       db.list<std::string>("SELECT id FROM peers WHERE revoked_at IS NOT NULL UNION ALL "
                            "SELECT id FROM tokens WHERE revoked_at IS NOT NULL")) {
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
    for (const LaterHistory::TaskRow& since : rows_of(known_.tasks, {task.company, task.id})) {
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

std::set<CompanyId> company_ids(Snapshot& db) {
  std::set<CompanyId> ids;
  for (const Company& company : list_companies(db)) ids.insert(company.id);
  return ids;
}

// Those that the backup lacks, so that a restore erases nobody's tracks. Returns their number.
std::int64_t copy_audit_records(Transaction& db, const LaterHistory& known) {
  const std::set<CompanyId> companies = company_ids(db);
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

}  // namespace

Recovery recover(Transaction& db, const LaterHistory& known, int current_stores, Unfinished choice,
                 const Actor& actor) {
  const Timestamp now = wall_now();
  // The fate of a task rests on both.
  Recovery done{.revocations = repeat_revocations(db, known), .audit_records = copy_audit_records(db, known)};
  TaskSettler settler(db, known, current_stores, choice, now);
  for (const Company& company : list_companies(db)) {
    for (const State state : {State::queued, State::running})
      for_each_task(db, company.id, state, [&](Task& task) { settler.settle(task); });
  }
  done.tasks = settler.settled;
  // With no saved state, a dispatcher would take the run for one that has not made its call yet.
  if (choice != Unfinished::resume) db.execute("DELETE FROM dispatch_journal WHERE state = ''");
  // Since the backup, these may have been spent or ended.
  db.execute("UPDATE invitations SET expires_at = $1 WHERE expires_at > $1", now);
  db.execute("DELETE FROM console_links");
  db.execute("DELETE FROM console_sessions");

  // It tells later restores what this one did.
  std::string detail = "back to " + format_timestamp(known.backup_time);
  if (choice == Unfinished::cancel) detail += "; unfinished tasks cancelled";
  if (done.tasks.in_doubt > 0) detail += kResumedInDoubt;
  done.inventory = record_new_store(db, actor, "instance.restore", detail);
  return done;
}

Inventory record_new_store(Transaction& db, const Actor& actor, const std::string& action,
                           const std::string& detail) {
  const Timestamp now = wall_now();
  insert_audit_record(db, actor, {action, "store", company_ids(db), detail}, now);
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
