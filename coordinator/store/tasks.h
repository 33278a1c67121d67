#pragma once

#include "coordinator/store/sql.h"
#include "shared/model/adapter.h"
#include "shared/model/ids.h"
#include "shared/model/outcome.h"
#include "shared/model/tags.h"

// Tasks and their runs. A record names its company, and a call that is given one stays within it.
namespace trimus::coordinator {

// Where a task or a run stands. The exit code and failure are set once it has ended.
struct Status {
  State state = State::queued;
  std::optional<int> exit_code;
  std::optional<Failure> failure;
  std::optional<Timestamp> ended_at;

  static Status ended(const Outcome& outcome, Timestamp now) {
    return {outcome.state, outcome.exit_code, outcome.failure, now};
  }
};

struct Task {
  CompanyId company;
  TaskId id;
  std::int64_t seq = 0;  // Its place in the company's order of submission.
  Status status;
  Adapter adapter = Adapter::sandbox;
  TagSet tags;
  int priority = 0;
  std::string summary;
  std::string requirements;  // Requirements, as JSON.
  int attempts = 0;
  int max_attempts = 1;
  bool cancel_requested = false;
  std::optional<std::string> worker_name;
  std::optional<TaskId> retry_of;
  TokenId submitted_by;
  TokenId author;  // Who wrote its content. A retry keeps it, so retrying reveals nobody's `env`.
  std::optional<std::string> idempotency_key;
  std::optional<std::string> content_hash;  // Kept with a key.
  Timestamp created_at;
  std::optional<Timestamp> started_at;
  std::optional<std::string> agent;
  TagSet agent_tags;  // Those of its tags that came from its agent alone.
  bool runs_agent_cli = false;
  std::optional<TaskId> reply_to;
  std::optional<RunResult> result;  // Its last run's, less the text, once the task has ended.
  std::optional<std::chrono::seconds> queue_timeout;
  std::optional<Timestamp> requeued_at;  // When its latest attempt ended, if another was to follow.

  Timestamp queued_at() const { return requeued_at.value_or(created_at); }
  bool may_run_again() const { return attempts < max_attempts && !cancel_requested; }
};

// The large parts, kept apart from the row that changes.
struct TaskContent {
  std::string spec;  // TaskSpec as JSON, less the prompt.
  std::string prompt;
};

struct TaskFilter {
  std::optional<State> state;
  TagSet tags;
  std::optional<std::string> agent;
  std::optional<std::string> worker_name;  // Of its latest run.
  std::optional<std::string> text;         // Part of its summary in any ASCII case, or the start of its id.
  std::optional<std::int64_t> before_seq;
  std::size_t limit = 100;
  std::set<std::string> among_agents;  // If there are any, only their tasks.
};

// Sets `task.seq`.
void insert_task(Transaction& db, Task& task, const TaskContent& content);
// Saves the members that change: status, attempts, cancel_requested, worker_name, started_at, result and
// requeued_at.
void update_task(Transaction& db, const Task& task);
// At most two, which is enough to tell whether the start of an id is ambiguous. If there are
// `agents`, it finds only their tasks.
std::vector<Task> find_tasks_by_prefix(Snapshot& db, const CompanyId& company, std::string_view prefix,
                                       const std::set<std::string>& agents);
std::optional<Task> find_task(Snapshot& db, const CompanyId& company, const TaskId& id);
std::optional<Task> find_task_by_key(Snapshot& db, const CompanyId& company, std::string_view key);
std::optional<Task> find_latest_reply(Snapshot& db, const CompanyId& company, const TaskId& earlier);
// Newest first.
std::vector<Task> list_tasks(Snapshot& db, const CompanyId& company, const TaskFilter& filter);
// The queued and running tasks that a token or a peer submitted.
std::vector<TaskId> list_unfinished_tasks(Snapshot& db, const CompanyId& company, const TokenId& submitter);
// In pages, so that a long queue is never all in memory. `visit` may change the task's state.
void for_each_task(Snapshot& db, const CompanyId& company, State state,
                   const std::function<void(Task&)>& visit);
std::string load_spec(Snapshot& db, const Task& task);
TaskContent load_content(Snapshot& db, const Task& task);
struct ContentSize {
  std::size_t spec = 0;
  std::size_t prompt = 0;
};
// Zero if the task has been deleted.
ContentSize content_size(Snapshot& db, const Task& task);

// Deletes a bounded part of the tasks that ended before `cutoff`, in every company, with all that they own.
// Returns whether it found any.
bool delete_ended_tasks(Transaction& db, Timestamp cutoff);

struct LogExtent {
  std::uint64_t size = 0;      // What readers can get.
  std::uint64_t received = 0;  // What the worker has delivered. It runs ahead of `size` after a cut.
  std::uint64_t chunks = 0;
  bool cut = false;
};

struct Run {
  CompanyId company;
  RunId id;
  TaskId task;
  int attempt = 1;
  WorkerId worker;
  std::string worker_name;
  Status status{.state = State::running};
  bool reported = false;  // Its worker has delivered an outcome, and has no more to say.
  LogExtent log;
  Timestamp started_at;

  // It was given up for lost, and may still be running.
  bool is_fenced() const { return has_ended(status.state) && !reported; }
};

// False if the id is taken.
bool insert_run(Transaction& db, const Run& run);
// Saves the members that change: status, reported and log.
void update_run(Transaction& db, const Run& run);
std::optional<Run> find_run(Snapshot& db, const CompanyId& company, const RunId& id);
std::optional<Run> find_attempt(Snapshot& db, const Task& task, int attempt);
std::vector<Run> list_runs(Snapshot& db, const Task& task);
std::vector<Run> list_fenced_runs(Snapshot& db, const CompanyId& company);

}  // namespace trimus::coordinator
