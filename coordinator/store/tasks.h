#pragma once

#include "coordinator/model/task.h"
#include "coordinator/store/sql.h"

// Tasks and their runs. A record names its company, and a call that is given one stays within it.
namespace trimus::coordinator {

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
// The same, or a 404.
Task existing_task(Snapshot& db, const CompanyId& company, const TaskId& id);
std::optional<Task> find_task_by_key(Snapshot& db, const CompanyId& company, std::string_view key);
std::optional<Task> find_latest_reply(Snapshot& db, const CompanyId& company, const TaskId& earlier);
std::vector<Task> list_replies(Snapshot& db, const CompanyId& company, const TaskId& earlier);
// Newest first.
std::vector<Task> list_tasks(Snapshot& db, const CompanyId& company, const TaskFilter& filter);
// The queued and running tasks that a token or a peer submitted.
std::vector<TaskId> list_unfinished_tasks(Snapshot& db, const CompanyId& company, const TokenId& submitter);
std::vector<TaskId> list_queued_replies(Snapshot& db, const CompanyId& company);
// When the task that has waited longest joined the queue. Both read a bounded number of rows, by an index.
std::optional<Timestamp> find_earliest_queued_at(Snapshot& db, const CompanyId& company);
std::uint64_t count_running_tasks(Snapshot& db, const CompanyId& company);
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

// Of every company.
std::vector<Task> list_ended_tasks(Snapshot& db, Timestamp cutoff, std::size_t limit);

// False if the id is taken.
bool insert_run(Transaction& db, const Run& run);
// Saves the members that change: status, reported and log.
void update_run(Transaction& db, const Run& run);
std::optional<Run> find_run(Snapshot& db, const CompanyId& company, const RunId& id);
std::optional<Run> find_attempt(Snapshot& db, const Task& task, int attempt);
std::vector<Run> list_runs(Snapshot& db, const Task& task);
std::vector<Run> list_fenced_runs(Snapshot& db, const CompanyId& company);

}  // namespace trimus::coordinator
