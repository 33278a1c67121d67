// Each statement here names only what every released schema has, since the other store is never migrated.
#include "coordinator/store/later_history.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "coordinator/store/migrations.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kLastSchemaWithOneGrant = 13;

LaterHistory::Name take_scoped_name(Row& row) { return {row.text(), row.text()}; }

void learn_revoked(LaterHistory& known, Snapshot& other, const std::string& table) {
  for (Row& row : other.query("SELECT id, revoked_at FROM " + table + " WHERE revoked_at IS NOT NULL"))
    known.revoked.insert({row.text(), row.take<Timestamp>()});
}

void learn_workers(LaterHistory& known, Snapshot& other) {
  for (Row& row :
       other.query("SELECT key_fingerprint, certificate, revoked_at, granted_tags, id FROM workers")) {
    const LaterHistory::WorkerRow worker{row.text(), row.text(), row.take_optional<Timestamp>(), row.text()};
    known.workers[row.take<WorkerId>()].push_back(worker);
  }
}

// Each row has a company, a name, a time and a value.
void keep_newest(std::map<LaterHistory::Name, LaterHistory::DatedTexts>& newest, Rows rows) {
  for (Row& row : rows) {
    LaterHistory::DatedTexts& kept = newest[take_scoped_name(row)];
    const auto time = row.take<Timestamp>();
    if (time > kept.updated_at) kept = {time, {}};
    if (time == kept.updated_at) kept.texts.push_back(row.text());
  }
}

void learn_secrets(LaterHistory& known, Snapshot& other) {
  const std::string grants = schema_version(other) > kLastSchemaWithOneGrant ? "in_files, may_push" : "0, 0";
  for (Row& row :
       other.query("SELECT company, name, updated_at, sealed_value, any_task, " + grants + " FROM secrets")) {
    LaterHistory::SecretRow& kept = known.secrets[take_scoped_name(row)];
    const LaterHistory::SecretRow theirs{row.take<Timestamp>(), row.text(), row.take<bool>(),
                                         row.take<bool>(), row.take<bool>()};
    if (theirs.updated_at > kept.updated_at) kept = theirs;
    if (theirs.updated_at != kept.updated_at) continue;
    // Rows of one time are copies of one, which a restore may have narrowed to what its backup granted.
    kept.any_task |= theirs.any_task;
    kept.in_files |= theirs.in_files;
    kept.may_push |= theirs.may_push;
  }
}

void learn_agents(LaterHistory& known, Snapshot& other) {
  keep_newest(known.agents, other.query("SELECT company, name, updated_at, definition FROM agents"));
  // Only the audit tells when an agent was published.
  keep_newest(
      known.descriptions,
      other.query("SELECT a.company, name, MAX(recorded_at), skill_description FROM audit_records r "
                  "JOIN audit_companies c ON c.record = r.seq "
                  "JOIN agents a ON a.company = c.company AND name = target "
                  "WHERE action = 'agent.publish' AND skill_description IS NOT NULL GROUP BY 1, 2, 4"));
}

void learn_protected_tags(LaterHistory& known, Snapshot& other) {
  const auto last_record =
      other.get<Timestamp>("SELECT COALESCE(MAX(recorded_at), $1) FROM audit_records", wall_now());
  for (Row& row : other.query("SELECT company, name FROM protected_tags")) {
    Timestamp& until = known.protected_tags[take_scoped_name(row)];
    until = std::max(until, last_record);
  }
}

std::int64_t time_of_last_change(Snapshot& db) {
  return std::max({db.number("SELECT COALESCE(MAX(recorded_at), 0) FROM audit_records"),
                   db.number("SELECT COALESCE(MAX(created_at), 0) FROM tasks"),
                   db.number("SELECT COALESCE(MAX(started_at), 0) FROM runs")});
}

void learn_tasks(LaterHistory& known, Snapshot& backup, Snapshot& other, bool is_current) {
  // One that is behind the backup is an old copy, whatever its place.
  is_current = is_current && time_of_last_change(other) >= time_of_last_change(backup);
  for (const auto& [company, id, attempts, max_attempts] : backup.list<CompanyId, TaskId, int, int>(
           "SELECT company, id, attempts, max_attempts FROM tasks WHERE state IN ('queued', 'running')")) {
    for (Row& row :
         other.query("SELECT state, attempts, cancel_requested, COALESCE((SELECT reported FROM runs "
                     "WHERE company = $1 AND task_id = $2 AND attempt = $3), 0), max_attempts FROM tasks "
                     "WHERE company = $1 AND id = $2 AND COALESCE(failure_message, '') <> $4",
                     company, id, attempts, kMayHaveRun)) {
      LaterHistory::TaskRow task{parse_state(row.text()), row.take<int>(), row.take<bool>(),
                                 row.take<bool>()};
      // A restore that could not tell whether it had run has ended it, or taken its further attempts.
      task.is_current = is_current && row.take<int>() == max_attempts;
      known.tasks[{company, id}].push_back(task);
    }
  }
}

// A copy of a record has another `seq`, and lacks the companies that its store did not have.
auto identity_of_record(const AuditRecord& record) {
  return std::tuple(record.at, record.actor.id, record.change.action, record.change.target,
                    record.change.detail);
}

// Where no record can say otherwise, what the other store lacks was taken away.
void infer_records(LaterHistory& known, Snapshot& backup, Snapshot& other, Timestamp at) {
  // An `allow` or a `publish` with no detail is the narrow one.
  constexpr std::array<std::pair<const char*, const char*>, 8> kInferences{{
      {"company, rule FROM egress_rules WHERE allow_private = 1", "egress.allow"},
      {"company, rule FROM egress_rules", "egress.remove"},
      {"company, name FROM secrets", "secret.remove"},
      {"company, name FROM agents WHERE skill_is_public = 1", "agent.publish"},
      {"company, name FROM agents WHERE skill_description IS NOT NULL", "agent.unpublish"},
      {"company, name FROM agents", "agent.remove"},
      {"companies, name FROM workers", "worker.remove"},
      {"company, name FROM peers", "peer.remove"},
  }};
  for (const auto& [names, action] : kInferences) {
    const std::string sql = std::string("SELECT ") + names;
    std::set<LaterHistory::Name> kept;
    for (Row& row : other.query(sql)) kept.insert(take_scoped_name(row));
    for (Row& row : backup.query(sql)) {
      if (Row copy = row; kept.contains(take_scoped_name(copy))) continue;
      auto companies = row.take<std::set<CompanyId>>();
      known.inferred_records.push_back({.at = at, .change = {action, row.text(), std::move(companies)}});
    }
  }
  for (Row& row : other.query("SELECT companies, 'worker.tag', name, granted_tags FROM workers UNION ALL "
                              "SELECT company, 'peer.tag', name, tags FROM peers")) {
    auto companies = row.take<std::set<CompanyId>>();
    known.inferred_records.push_back(
        {.at = at, .change = {row.text(), row.text(), std::move(companies), "tags: " + row.text()}});
  }
}

void learn_records(LaterHistory& known, Snapshot& backup, Snapshot& other) {
  std::vector<AuditRecord> theirs = load_whole_audit(other);
  const Timestamp start = theirs.empty() ? wall_now() : theirs.front().at;
  // The place of each in `known.records`, or none if the backup has it.
  std::map<decltype(identity_of_record({})), std::optional<std::size_t>> places;
  for (const AuditRecord& record : load_whole_audit(backup))
    places.emplace(identity_of_record(record), std::nullopt);
  for (std::size_t i = 0; i < known.records.size(); ++i)
    places.emplace(identity_of_record(known.records[i]), i);
  for (AuditRecord& record : theirs) {
    const auto found = places.find(identity_of_record(record));
    if (found == places.end()) {
      known.records.push_back(std::move(record));
    } else if (const auto& place = found->second) {
      known.records[*place].change.companies.merge(record.change.companies);
    }
  }
  std::ranges::stable_sort(known.records, {}, &AuditRecord::at);
  if (start > known.backup_time) infer_records(known, backup, other, start - std::chrono::milliseconds(1));
}

}  // namespace

LaterHistory::LaterHistory(Snapshot& backup, Timestamp made_at)
    : backup_time(made_at),
      audit_start(
          backup.get<Timestamp>("SELECT COALESCE(MIN(recorded_at), $1) FROM audit_records", made_at)) {}

std::optional<std::string> LaterHistory::learn(Snapshot& backup, Snapshot& other, bool is_current) {
  std::optional<std::string> fault;
  const auto read_part = [&](const std::function<void()>& read) {
    try {
      read();
    } catch (const std::exception& error) {
      if (!fault) fault = error.what();
    }
  };
  read_part([&] { learn_revoked(*this, other, "tokens"); });
  read_part([&] { learn_revoked(*this, other, "peers"); });
  read_part([&] { learn_workers(*this, other); });
  read_part([&] { learn_records(*this, backup, other); });
  read_part([&] { learn_secrets(*this, other); });
  read_part([&] { learn_agents(*this, other); });
  read_part([&] { learn_protected_tags(*this, other); });
  read_part([&] { learn_tasks(*this, backup, other, is_current); });
  return fault;
}

}  // namespace trimus::coordinator
