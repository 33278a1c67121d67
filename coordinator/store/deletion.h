#pragma once

#include <span>

#include "coordinator/store/tasks.h"

// Deleting tasks, when they are old or on request. Other writes wait behind each step, so a long log takes
// several.
namespace trimus::coordinator {

// The task, the turns before it and every reply to any of them, oldest first.
std::vector<Task> find_conversation(Snapshot& db, const Task& task);
// Those that its runs left, and the uploads that it names.
std::vector<std::string> list_file_ids(Snapshot& db, const Task& task);

// Empties the task's logs and result at once, and makes it old enough for retention to delete, should nobody
// finish the work. Gives the worker that keeps its conversation, if one does, which will be told to remove
// that.
std::optional<WorkerId> begin_deletion(Transaction& db, const Task& task, Timestamp now);
// One step. Gives how many of `tasks`, from the front, are now gone with all that they own but their files.
std::size_t delete_some_tasks(Transaction& db, std::span<const Task> tasks);
// One step for the tasks that ended before `cutoff`, in every company. Returns whether it found any.
bool delete_ended_tasks(Transaction& db, Timestamp cutoff);

// A bounded number of the runs whose conversations the worker has yet to remove.
std::vector<RunId> list_deleted_conversations(Snapshot& db, const WorkerId& worker);
void forget_deleted_conversation(Transaction& db, const WorkerId& worker, const RunId& run);
// For workers that never answered. Returns whether it found any.
bool forget_old_deleted_conversations(Transaction& db, Timestamp cutoff);

}  // namespace trimus::coordinator
