#include "coordinator/store/recovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "certs/certificate.h"
#include "coordinator/store/accounts.h"
#include "coordinator/store/audit.h"
#include "coordinator/store/peers.h"
#include "coordinator/store/tasks.h"
#include "coordinator/store/workers.h"

namespace trimus::coordinator {
namespace {

// A `failure.reason` that only a restore gives.
constexpr const char* kRestored = "restored";
constexpr std::size_t kNoLimit = std::numeric_limits<std::int64_t>::max();

// `visit` may end the task, and says whether it changed it.
std::int64_t change_unfinished_tasks(Transaction& db, const std::function<bool(Task&)>& visit) {
  std::int64_t changed = 0;
  for (const Company& company : list_companies(db)) {
    for (const State state : {State::queued, State::running}) {
      for_each_task(db, company.id, state, [&](Task& task) {
        if (!visit(task)) return;
        update_task(db, task);
        ++changed;
      });
    }
  }
  return changed;
}

Status ended(State state, std::string message, Timestamp now) {
  return Status::ended({.state = state, .failure = Failure{kRestored, std::move(message)}}, now);
}

// Its real outcome would promise a log and files that are not here.
Status overtaken(const Task& since, Timestamp now) {
  if (since.status.state == State::cancelled)
    return ended(State::cancelled, "it was cancelled after the backup was made", now);
  return ended(State::lost,
               fmt::format("it went on after the backup was made, and its state was {} before the restore",
                           to_string(since.status.state)),
               now);
}

// A removed worker has no row. Nor has one that joined after `later` was last in use, so the audit decides.
std::optional<Timestamp> end_of_service(Snapshot& later, const std::string& id, const std::string& name,
                                        Timestamp joined_at) {
  Rows rows = later.query("SELECT revoked_at FROM workers WHERE id = $1", id);
  if (!rows.empty()) return rows.front().take_optional<Timestamp>();
  const std::vector<AuditRecord> removals =
      list_audit_records(later, {}, {.action = "worker.remove", .target = name, .since = joined_at});
  return removals.empty() ? std::nullopt : std::optional(removals.front().at);
}

// A worker that has enrolled again has a new key and new grants, and the old key may be why it was revoked.
// The certificates tell which is the new one, since the replaced store may be a stale copy.
std::int64_t repeat_enrolments(Transaction& db, Snapshot& later) {
  std::int64_t changed = 0;
  for (Row& row :
       later.query("SELECT id, key_fingerprint, certificate, revoked_at, granted_tags FROM workers")) {
    const auto id = row.take<WorkerId>();
    const std::string key = row.text();
    const std::string certificate = row.text();
    Rows ours = db.query("SELECT certificate FROM workers WHERE id = $1 AND key_fingerprint <> $2", id, key);
    if (ours.empty() || certs::was_issued_before(certificate, ours.front().text())) continue;
    const auto revoked_at = row.take_optional<Timestamp>();
    changed +=
        db.change("UPDATE workers SET key_fingerprint = $2, revoked_at = $3, granted_tags = $4 WHERE id = $1",
                  id, key, revoked_at, row.text());
    save_certificate(db, id, certificate);
  }
  return changed;
}

// A peer whose name another has taken since was revoked first, so the audit knows of that too.
std::optional<Timestamp> end_of_peering(Snapshot& later, const Peer& peer) {
  if (const auto since = load_peer(later, peer.id)) return since->revoked_at;
  for (const char* action : {"peer.revoke", "peer.remove"}) {
    const std::vector<AuditRecord> records = list_audit_records(
        later, peer.company, {.action = action, .target = peer.name, .since = peer.created_at});
    if (!records.empty()) return records.front().at;
  }
  return std::nullopt;
}

std::int64_t repeat_peer_revocations(Transaction& db, Snapshot& later) {
  std::int64_t changed = 0;
  for (const Company& company : list_companies(db)) {
    for (Peer& peer : list_peers(db, company.id)) {
      const auto time = peer.revoked_at ? std::nullopt : end_of_peering(later, peer);
      if (!time) continue;
      peer.revoked_at = time;
      update_peer(db, peer);
      mark_revoked(db, peer.id, *time);
      ++changed;
    }
  }
  return changed;
}

}  // namespace

std::int64_t repeat_revocations(Transaction& db, Snapshot& later) {
  std::int64_t changed = 0;
  for (Row& row : later.query("SELECT id, revoked_at FROM tokens WHERE revoked_at IS NOT NULL")) {
    const std::string id = row.text();
    changed += db.change("UPDATE tokens SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL", id,
                         row.take<Timestamp>());
  }
  changed += repeat_enrolments(db, later);
  changed += repeat_peer_revocations(db, later);
  for (Row& row : db.query("SELECT id, name, joined_at FROM workers WHERE revoked_at IS NULL AND id NOT IN "
                           "(SELECT id FROM peers)")) {
    const std::string id = row.text();
    const std::string name = row.text();
    if (const auto time = end_of_service(later, id, name, row.take<Timestamp>()))
      changed += db.change("UPDATE workers SET revoked_at = $2 WHERE id = $1", id, *time);
  }
  return changed;
}

std::int64_t end_overtaken_tasks(Transaction& db, Snapshot& later, Timestamp now) {
  return change_unfinished_tasks(db, [&](Task& task) {
    const auto since = find_task(later, task.company, task.id);
    if (!since || since->attempts < task.attempts) return false;
    if (since->attempts == task.attempts && !has_ended(since->status.state)) {
      // The same run goes on, or the task waits for its next. Either way a cancel must hold.
      const bool cancelled_since = since->cancel_requested && !task.cancel_requested;
      task.cancel_requested |= cancelled_since;
      return cancelled_since;
    }
    if (task.status.state == State::running) {
      Run run = find_attempt(db, task, task.attempts).value();
      run.status = overtaken(*since, now);
      run.reported = find_attempt(later, *since, task.attempts).value().reported;
      update_run(db, run);
    }
    task.status = overtaken(*since, now);
    return true;
  });
}

std::int64_t copy_audit_records(Transaction& db, Snapshot& later, Timestamp since) {
  const AuditFilter filter{.since = since, .limit = kNoLimit};
  // The backup was being made at `since`, so it may hold the first few.
  const std::vector<AuditRecord> held = list_audit_records(db, {}, filter);
  std::vector<AuditRecord> records = list_audit_records(later, {}, filter);
  std::erase_if(records, [&](const AuditRecord& record) {
    return std::ranges::any_of(held, [&](const AuditRecord& other) {
      return other.at == record.at && other.change.action == record.change.action &&
             other.change.target == record.change.target;
    });
  });
  std::ranges::reverse(records);
  for (AuditRecord& record : records) {
    std::erase_if(record.change.companies, [&](const CompanyId& id) { return !find_company(db, id); });
    insert_audit_record(db, record.actor, record.change, record.at);
  }
  return std::ssize(records);
}

void expire_invitations(Transaction& db, Timestamp now) {
  db.execute("UPDATE invitations SET expires_at = $1 WHERE expires_at > $1", now);
}

std::int64_t cancel_unfinished_tasks(Transaction& db, Timestamp now) {
  return change_unfinished_tasks(db, [&](Task& task) {
    task.cancel_requested = true;
    if (task.status.state == State::queued)
      task.status = ended(State::cancelled, "it was queued in a backup, and the restore cancelled it", now);
    return true;
  });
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
