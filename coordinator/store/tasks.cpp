#include "coordinator/store/tasks.h"

#include <nlohmann/json.hpp>

#include "coordinator/model/refusals.h"
#include "coordinator/store/storage_use.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

const std::string kSelectTasks =
    "SELECT company, id, seq, state, exit_code, failure_reason, failure_message, ended_at, adapter, tags, "
    "priority, summary, requirements, attempts, max_attempts, cancel_requested, worker_name, retry_of, "
    "submitted_by, author, idempotency_key, content_hash, created_at, started_at, agent, agent_tags, "
    "runs_agent_cli, reply_to, result, queue_timeout_seconds, requeued_at FROM tasks ";

const std::string kSelectRuns =
    "SELECT company, id, task_id, attempt, worker_id, worker_name, state, exit_code, failure_reason, "
    "failure_message, ended_at, reported, log_size, log_received, log_chunks, log_cut, started_at FROM runs ";

// ",a,b,": with a comma on each side, a search for one tag cannot match part of another.
std::string delimited(const TagSet& tags) { return "," + join({tags.begin(), tags.end()}, ",") + ","; }

std::optional<std::string> failure_part(const Status& status, std::string Failure::* part) {
  if (!status.failure) return std::nullopt;
  return *status.failure.*part;
}

std::string matching_text(std::string_view text, Parameters& parameters) {
  std::string literal;
  for (const char c : text) {
    if (c == '%' || c == '_' || c == '!') literal += '!';
    literal += c;
  }
  std::string in_summary =
      "LOWER(summary) LIKE " + parameters.add("%" + to_lower(literal) + "%") + " ESCAPE '!'";
  // A shorter start would match ids by chance.
  if (text.size() < 4 || text.find_first_not_of("0123456789abcdefABCDEF") != text.npos) return in_summary;
  return "(" + in_summary + " OR id LIKE " + parameters.add(to_lower(text) + "%") + ")";
}

}  // namespace

template <>
Status Row::take() {
  Status status{.state = parse_state(text()), .exit_code = take_optional<int>()};
  const auto reason = take_optional<std::string>();
  const auto message = take_optional<std::string>();
  if (reason) status.failure = Failure{*reason, message.value_or("")};
  status.ended_at = take_optional<Timestamp>();
  return status;
}

template <>
Task Row::take() {
  return {.company = take<CompanyId>(),
          .id = take<TaskId>(),
          .seq = take<std::int64_t>(),
          .status = take<Status>(),
          .adapter = parse_adapter(text()),
          .tags = take<TagSet>(),
          .priority = take<int>(),
          .summary = text(),
          .requirements = text(),
          .attempts = take<int>(),
          .max_attempts = take<int>(),
          .cancel_requested = take<bool>(),
          .worker_name = take_optional<std::string>(),
          .retry_of = take_optional<TaskId>(),
          .submitted_by = take<TokenId>(),
          .author = take<TokenId>(),
          .idempotency_key = take_optional<std::string>(),
          .content_hash = take_optional<std::string>(),
          .created_at = take<Timestamp>(),
          .started_at = take_optional<Timestamp>(),
          .agent = take_optional<std::string>(),
          .agent_tags = take<TagSet>(),
          .runs_agent_cli = take<bool>(),
          .reply_to = take_optional<TaskId>(),
          .result = take_optional<RunResult>(),
          .queue_timeout = take_optional<std::chrono::seconds>(),
          .requeued_at = take_optional<Timestamp>()};
}

template <>
Run Row::take() {
  return {.company = take<CompanyId>(),
          .id = take<RunId>(),
          .task = take<TaskId>(),
          .attempt = take<int>(),
          .worker = take<WorkerId>(),
          .worker_name = text(),
          .status = take<Status>(),
          .reported = take<bool>(),
          .log = {take<std::uint64_t>(), take<std::uint64_t>(), take<std::uint64_t>(), take<bool>()},
          .started_at = take<Timestamp>()};
}

void insert_task(Transaction& db, Task& task, const TaskContent& content) {
  task.seq = db.number("SELECT COALESCE(MAX(seq), 0) + 1 FROM tasks WHERE company = $1", task.company);
  const auto size = static_cast<std::int64_t>(stored_size(task, content));
  db.execute(
      "INSERT INTO tasks (company, id, seq, state, adapter, tags, priority, summary, requirements, attempts, "
      "max_attempts, cancel_requested, retry_of, submitted_by, author, idempotency_key, content_hash, "
      "created_at, agent, agent_tags, runs_agent_cli, reply_to, queue_timeout_seconds, stored_bytes) "
      "VALUES ($1, $2, $3, 'queued', $4, $5, $6, $7, $8, 0, $9, 0, $10, "
      "$11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)",
      task.company, task.id, task.seq, task.adapter, delimited(task.tags), task.priority, task.summary,
      task.requirements, task.max_attempts, task.retry_of, task.submitted_by, task.author,
      task.idempotency_key, task.content_hash, task.created_at, task.agent, delimited(task.agent_tags),
      task.runs_agent_cli, task.reply_to, task.queue_timeout, size);
  count_storage(db, task.company, task.submitted_by.str(), size);
  db.execute("INSERT INTO task_contents (company, task_id, spec, prompt) VALUES ($1, $2, $3, $4)",
             task.company, task.id, content.spec, Bytes{content.prompt});
}

void update_task(Transaction& db, const Task& task) {
  const Status& status = task.status;
  db.execute(
      "UPDATE tasks SET state = $3, exit_code = $4, failure_reason = $5, failure_message = $6, "
      "ended_at = $7, attempts = $8, cancel_requested = $9, worker_name = $10, started_at = $11, "
      "result = $12, requeued_at = $13 WHERE company = $1 AND id = $2",
      task.company, task.id, status.state, status.exit_code, failure_part(status, &Failure::reason),
      failure_part(status, &Failure::message), status.ended_at, task.attempts, task.cancel_requested,
      task.worker_name, task.started_at, task.result, task.requeued_at);
}

std::vector<Task> find_tasks_by_prefix(Snapshot& db, const CompanyId& company, std::string_view prefix,
                                       const std::set<std::string>& agents) {
  Parameters parameters;
  std::string sql = kSelectTasks + "WHERE company = " + parameters.add(company);
  sql += " AND id >= " + parameters.add(prefix);
  sql += " AND id < " + parameters.add(std::string(prefix) + "g");  // No hex digit sorts after "g".
  sql += parameters.and_agent_among(agents) + " LIMIT 2";
  return db.list<Task>(sql, parameters);
}

std::optional<Task> find_task(Snapshot& db, const CompanyId& company, const TaskId& id) {
  return db.find<Task>(kSelectTasks + "WHERE company = $1 AND id = $2", company, id);
}

Task existing_task(Snapshot& db, const CompanyId& company, const TaskId& id) {
  if (auto task = find_task(db, company, id)) return std::move(*task);
  throw not_found("no task " + id.str());
}

std::optional<Task> find_task_by_key(Snapshot& db, const CompanyId& company, std::string_view key) {
  return db.find<Task>(kSelectTasks + "WHERE company = $1 AND idempotency_key = $2", company, key);
}

std::optional<Task> find_latest_reply(Snapshot& db, const CompanyId& company, const TaskId& earlier) {
  return db.find<Task>(kSelectTasks + "WHERE company = $1 AND reply_to = $2 ORDER BY seq DESC LIMIT 1",
                       company, earlier);
}

std::vector<Task> list_replies(Snapshot& db, const CompanyId& company, const TaskId& earlier) {
  return db.list<Task>(kSelectTasks + "WHERE company = $1 AND reply_to = $2 ORDER BY seq", company, earlier);
}

std::vector<Task> list_tasks(Snapshot& db, const CompanyId& company, const TaskFilter& filter) {
  Parameters parameters;
  std::string sql = kSelectTasks + "WHERE company = " + parameters.add(company);
  if (filter.state) sql += " AND state = " + parameters.add(*filter.state);
  if (filter.before_seq) sql += " AND seq < " + parameters.add(*filter.before_seq);
  if (filter.agent) sql += " AND agent = " + parameters.add(*filter.agent);
  sql += parameters.and_agent_among(filter.among_agents);
  if (filter.worker_name) sql += " AND worker_name = " + parameters.add(*filter.worker_name);
  if (filter.text) sql += " AND " + matching_text(*filter.text, parameters);
  // Unlike LIKE, this gives no character of the tag a meaning.
  for (const std::string& tag : filter.tags) {
    sql += " AND REPLACE(tags, " + parameters.add(delimited({tag})) + ", '') <> tags";
  }
  sql += " ORDER BY seq DESC LIMIT " + parameters.add(filter.limit);
  return db.list<Task>(sql, parameters);
}

std::vector<TaskId> list_unfinished_tasks(Snapshot& db, const CompanyId& company, const TokenId& submitter) {
  return db.list<TaskId>(
      "SELECT id FROM tasks WHERE company = $1 AND state IN ('queued', 'running') AND submitted_by = $2",
      company, submitter);
}

std::vector<TaskId> list_queued_replies(Snapshot& db, const CompanyId& company) {
  return db.list<TaskId>(
      "SELECT id FROM tasks WHERE company = $1 AND state = 'queued' AND reply_to IS NOT NULL", company);
}

// The answer is at or before the first task that has not run yet, and only retries can stand before that.
std::optional<Timestamp> find_earliest_queued_at(Snapshot& db, const CompanyId& company) {
  return db.get<std::optional<Timestamp>>(
      "SELECT MIN(queued_at) FROM (SELECT COALESCE(requeued_at, created_at) AS queued_at FROM tasks "
      "WHERE company = $1 AND state = 'queued' ORDER BY seq LIMIT 1000) AS front",
      company);
}

std::uint64_t count_running_tasks(Snapshot& db, const CompanyId& company) {
  return db.get<std::uint64_t>("SELECT COUNT(*) FROM tasks WHERE company = $1 AND state = 'running'",
                               company);
}

void for_each_task(Snapshot& db, const CompanyId& company, State state,
                   const std::function<void(Task&)>& visit) {
  TaskFilter filter{.state = state, .limit = 1000};
  for (auto page = list_tasks(db, company, filter); !page.empty(); page = list_tasks(db, company, filter)) {
    filter.before_seq = page.back().seq;
    for (Task& task : page) visit(task);
  }
}

std::string load_spec(Snapshot& db, const Task& task) {
  return db.get<std::string>("SELECT spec FROM task_contents WHERE company = $1 AND task_id = $2",
                             task.company, task.id);
}

TaskContent load_content(Snapshot& db, const Task& task) {
  Rows rows = db.query("SELECT spec, prompt FROM task_contents WHERE company = $1 AND task_id = $2",
                       task.company, task.id);
  return {rows.at(0).text(), rows.at(0).text()};
}

ContentSize content_size(Snapshot& db, const Task& task) {
  Rows rows = db.query(
      "SELECT CAST(LENGTH(spec) AS BIGINT), CAST(LENGTH(prompt) AS BIGINT) "
      "FROM task_contents WHERE company = $1 AND task_id = $2",
      task.company, task.id);
  if (rows.empty()) return {};
  return {rows.front().take<std::size_t>(), rows.front().take<std::size_t>()};
}

std::vector<Task> list_ended_tasks(Snapshot& db, Timestamp cutoff, std::size_t limit) {
  // The index of ends starts with the company.
  return db.list<Task>(
      kSelectTasks + "WHERE company IN (SELECT id FROM companies) AND ended_at < $1 LIMIT $2", cutoff, limit);
}

bool insert_run(Transaction& db, const Run& run) {
  return db.change(
             "INSERT INTO runs (company, id, task_id, attempt, worker_id, worker_name, state, reported, "
             "log_size, log_received, log_chunks, log_cut, started_at) "
             "VALUES ($1, $2, $3, $4, $5, $6, 'running', 0, 0, 0, 0, 0, $7) ON CONFLICT DO NOTHING",
             run.company, run.id, run.task, run.attempt, run.worker, run.worker_name, run.started_at) == 1;
}

void update_run(Transaction& db, const Run& run) {
  const Status& status = run.status;
  db.execute(
      "UPDATE runs SET state = $3, exit_code = $4, failure_reason = $5, failure_message = $6, ended_at = $7, "
      "reported = $8, log_size = $9, log_received = $10, log_chunks = $11, log_cut = $12 "
      "WHERE company = $1 AND id = $2",
      run.company, run.id, status.state, status.exit_code, failure_part(status, &Failure::reason),
      failure_part(status, &Failure::message), status.ended_at, run.reported, run.log.size, run.log.received,
      run.log.chunks, run.log.cut);
}

std::optional<Run> find_run(Snapshot& db, const CompanyId& company, const RunId& id) {
  return db.find<Run>(kSelectRuns + "WHERE company = $1 AND id = $2", company, id);
}

std::optional<Run> find_attempt(Snapshot& db, const Task& task, int attempt) {
  return db.find<Run>(kSelectRuns + "WHERE company = $1 AND task_id = $2 AND attempt = $3", task.company,
                      task.id, attempt);
}

std::vector<Run> list_runs(Snapshot& db, const Task& task) {
  return db.list<Run>(kSelectRuns + "WHERE company = $1 AND task_id = $2 ORDER BY attempt", task.company,
                      task.id);
}

std::vector<Run> list_fenced_runs(Snapshot& db, const CompanyId& company) {
  return db.list<Run>(kSelectRuns + "WHERE company = $1 AND reported = 0 AND state <> 'running'", company);
}

}  // namespace trimus::coordinator
