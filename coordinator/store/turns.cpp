#include "coordinator/store/turns.h"

#include "coordinator/store/storage_use.h"

namespace trimus::coordinator {
namespace {

// A task's `result` has neither text nor data, and JSON escapes the quotes within a string, so the pattern
// can match only the key.
const std::string kState =
    "CASE WHEN t.state = 'queued' AND a.number = 1 THEN 'TASK_STATE_SUBMITTED' "
    "WHEN t.state IN ('queued', 'running') THEN 'TASK_STATE_WORKING' "
    "WHEN t.state = 'cancelled' THEN 'TASK_STATE_CANCELED' "
    "WHEN t.state <> 'succeeded' THEN 'TASK_STATE_FAILED' "
    "WHEN COALESCE(t.result, '') NOT LIKE '%\"question\":%' THEN 'TASK_STATE_COMPLETED' "
    "WHEN a.withdrawn_at IS NOT NULL OR t.cancel_requested = 1 THEN 'TASK_STATE_CANCELED' "
    "ELSE 'TASK_STATE_INPUT_REQUIRED' END";
const std::string kChangedAt = "COALESCE(a.withdrawn_at, t.ended_at, t.started_at, t.created_at)";
const std::string kOfOwner =
    " FROM a2a_turns a JOIN tasks t ON t.company = a.company AND t.id = a.task_id "
    "WHERE a.company = $1 AND a.caller = $2";
const std::string kSelectTurns =
    "SELECT a.company, a.caller, a.task_id, a.a2a_task, a.number, a.context, a.skill, a.for_trimus, " +
    kState + ", " + kChangedAt + kOfOwner;

// Goes after kOfOwner.
std::string conditions(const TurnOwner& owner, const TurnFilter& filter, Parameters& parameters) {
  parameters.add(owner.company);
  parameters.add(owner.caller);
  std::string sql = " AND a.is_latest = 1";
  if (filter.context) sql += " AND a.context = " + parameters.add(*filter.context);
  if (filter.state) sql += " AND " + kState + " = " + parameters.add(*filter.state);
  if (filter.changed_since) sql += " AND " + kChangedAt + " >= " + parameters.add(*filter.changed_since);
  return sql;
}

}  // namespace

template <>
Turn Row::take() {
  return {.owner = {take<CompanyId>(), take<TokenId>()},
          .task = take<TaskId>(),
          .a2a_task = take<TaskId>(),
          .number = take<int>(),
          .context = text(),
          .skill = text(),
          .for_trimus = take<bool>(),
          .state = text(),
          .changed_at = take<Timestamp>()};
}

void insert_turn(Transaction& db, const Turn& turn, std::string_view message_key, std::string_view message) {
  const auto& [company, caller] = turn.owner;
  db.execute(
      "UPDATE a2a_turns SET is_latest = 0 WHERE company = $1 AND caller = $2 "
      "AND a2a_task = $3 AND number = $4",
      company, caller, turn.a2a_task, turn.number - 1);
  db.execute(
      "INSERT INTO a2a_turns (company, caller, task_id, a2a_task, number, is_latest, context, skill, "
      "for_trimus, message_key, message) VALUES ($1, $2, $3, $4, $5, 1, $6, $7, $8, $9, $10)",
      company, caller, turn.task, turn.a2a_task, turn.number, turn.context, turn.skill, turn.for_trimus,
      message_key, message);
  count_for_task(db, company, turn.task, kRunOverhead + 2 * turn.context.size() + message.size());
}

void withdraw_question(Transaction& db, const Turn& turn, Timestamp now) {
  db.execute("UPDATE a2a_turns SET withdrawn_at = $3 WHERE company = $1 AND task_id = $2", turn.owner.company,
             turn.task, now);
}

std::optional<Turn> find_turn(Snapshot& db, const TurnOwner& owner, const TaskId& task) {
  return db.find<Turn>(kSelectTurns + " AND a.task_id = $3", owner.company, owner.caller, task);
}

std::optional<Turn> find_turn_by_message(Snapshot& db, const TurnOwner& owner, std::string_view message_key) {
  return db.find<Turn>(kSelectTurns + " AND a.message_key = $3", owner.company, owner.caller, message_key);
}

std::optional<Turn> find_next_turn(Snapshot& db, const Turn& turn) {
  return db.find<Turn>(kSelectTurns + " AND a.a2a_task = $3 AND a.number = $4", turn.owner.company,
                       turn.owner.caller, turn.a2a_task, turn.number + 1);
}

std::vector<Turn> list_turns(Snapshot& db, const TurnOwner& owner, const TaskId& a2a_task,
                             std::size_t limit) {
  return db.list<Turn>(kSelectTurns + " AND a.a2a_task = $3 ORDER BY a.number DESC LIMIT $4", owner.company,
                       owner.caller, a2a_task, limit);
}

std::optional<Turn> find_last_in_context(Snapshot& db, const TurnOwner& owner, std::string_view context,
                                         const std::optional<std::string>& skill) {
  return db.find<Turn>(
      kSelectTurns + " AND a.context = $3 AND a.skill = COALESCE($4, a.skill) ORDER BY t.seq DESC LIMIT 1",
      owner.company, owner.caller, context, skill);
}

std::string load_turn_message(Snapshot& db, const Turn& turn) {
  return db.get<std::string>("SELECT message FROM a2a_turns WHERE company = $1 AND task_id = $2",
                             turn.owner.company, turn.task);
}

std::vector<Turn> list_latest_turns(Snapshot& db, const TurnOwner& owner, const TurnFilter& filter,
                                    const std::optional<TurnCursor>& after, std::size_t limit) {
  Parameters parameters;
  std::string sql = kSelectTurns + conditions(owner, filter, parameters);
  if (after) {
    sql += " AND (" + kChangedAt + ", a.a2a_task) < (" + parameters.add(after->first);
    sql += ", " + parameters.add(after->second) + ")";
  }
  sql += " ORDER BY " + kChangedAt + " DESC, a.a2a_task DESC LIMIT " + parameters.add(limit);
  return db.list<Turn>(sql, parameters);
}

std::size_t count_latest_turns(Snapshot& db, const TurnOwner& owner, const TurnFilter& filter) {
  Parameters parameters;
  const std::string sql = "SELECT COUNT(*)" + kOfOwner + conditions(owner, filter, parameters);
  return db.get<std::size_t>(sql, parameters);
}

}  // namespace trimus::coordinator
