#include "coordinator/store/deletion.h"

#include <algorithm>

#include "coordinator/store/storage_use.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kTasksInOneDeletion = 100;
constexpr std::int64_t kLogChunksInOneDeletion = 500;

}  // namespace

std::vector<Task> find_conversation(Snapshot& db, const Task& task) {
  std::vector<Task> turns{task};
  while (const auto& id = turns.front().reply_to) {
    auto earlier = find_task(db, task.company, *id);
    if (!earlier) break;
    turns.front() = std::move(*earlier);
  }
  // Retention has deleted the turn before, which may have had several replies.
  if (const auto gone = turns.front().reply_to) turns = list_replies(db, task.company, *gone);
  for (std::size_t i = 0; i < turns.size(); ++i) {
    for (Task& reply : list_replies(db, task.company, turns[i].id)) turns.push_back(std::move(reply));
  }
  std::ranges::sort(turns, {}, &Task::seq);
  return turns;
}

std::vector<std::string> list_file_ids(Snapshot& db, const Task& task) {
  return db.list<std::string>(
      "SELECT files.id FROM runs JOIN files ON files.run_id = runs.id WHERE runs.company = $1 AND task_id = "
      "$2 "
      "UNION ALL SELECT file_id FROM task_uploads WHERE company = $1 AND task_id = $2",
      task.company, task.id);
}

std::optional<WorkerId> begin_deletion(Transaction& db, const Task& task, Timestamp now) {
  std::optional<WorkerId> keeper;
  if (task.result && task.result->resumable) {
    keeper = db.find<WorkerId>(
        "INSERT INTO deleted_conversations (worker_id, run_id, deleted_at) SELECT worker_id, id, $4 FROM "
        "runs "
        "WHERE company = $1 AND task_id = $2 AND attempt = $3 AND worker_id IN (SELECT id FROM workers) "
        "AND worker_id NOT IN (SELECT id FROM peers) ON CONFLICT DO NOTHING RETURNING worker_id",
        task.company, task.id, task.attempts, now);
  }
  db.execute("UPDATE runs SET log_size = 0, reported = 1 WHERE company = $1 AND task_id = $2", task.company,
             task.id);
  db.execute("UPDATE tasks SET ended_at = 0, result = NULL WHERE company = $1 AND id = $2", task.company,
             task.id);
  return keeper;
}

std::size_t delete_some_tasks(Transaction& db, std::span<const Task> tasks) {
  db.use_reserve();
  std::int64_t chunk_budget = kLogChunksInOneDeletion;
  std::size_t deleted = 0;
  for (const Task& task : tasks.first(std::min(tasks.size(), kTasksInOneDeletion))) {
    for (const Run& run : list_runs(db, task)) {
      chunk_budget -= db.change(
          "DELETE FROM log_chunks WHERE run_id = $1 AND end_offset IN "
          "(SELECT end_offset FROM log_chunks WHERE run_id = $1 ORDER BY end_offset DESC LIMIT $2)",
          run.id, chunk_budget);
      if (chunk_budget == 0) return deleted;
    }
    uncount_task(db, task);
    db.execute("DELETE FROM tasks WHERE company = $1 AND id = $2", task.company, task.id);
    ++deleted;
  }
  return deleted;
}

bool delete_ended_tasks(Transaction& db, Timestamp cutoff) {
  const std::vector<Task> tasks = list_ended_tasks(db, cutoff, kTasksInOneDeletion);
  if (tasks.empty()) return false;
  delete_some_tasks(db, tasks);
  return true;
}

std::vector<RunId> list_deleted_conversations(Snapshot& db, const WorkerId& worker) {
  return db.list<RunId>(
      "SELECT run_id FROM deleted_conversations WHERE worker_id = $1 ORDER BY run_id LIMIT 100", worker);
}

void forget_deleted_conversation(Transaction& db, const WorkerId& worker, const RunId& run) {
  db.execute("DELETE FROM deleted_conversations WHERE worker_id = $1 AND run_id = $2", worker, run);
}

bool forget_old_deleted_conversations(Transaction& db, Timestamp cutoff) {
  return db.change(
             "DELETE FROM deleted_conversations WHERE (worker_id, run_id) IN "
             "(SELECT worker_id, run_id FROM deleted_conversations WHERE deleted_at < $1 LIMIT 1000)",
             cutoff) > 0;
}

}  // namespace trimus::coordinator
