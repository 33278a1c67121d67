#include "coordinator/store/file_runs.h"

namespace trimus::coordinator {

std::vector<TaskId> first_tasks_given(Snapshot& db, const StoredFile& file, const WorkerId& worker) {
  return db.list<TaskId>(
      "SELECT runs.task_id FROM task_uploads JOIN runs "
      "ON runs.company = task_uploads.company AND runs.task_id = task_uploads.task_id "
      "WHERE task_uploads.company = $1 AND file_id = $2 AND worker_id = $3 ORDER BY started_at LIMIT 20",
      file.company, file.id, worker);
}

}  // namespace trimus::coordinator
