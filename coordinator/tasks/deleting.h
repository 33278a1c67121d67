#pragma once

#include "coordinator/store/store.h"
#include "coordinator/store/tasks.h"
#include "shared/protocol/messages.h"

// Deleting on request, which frees the room before it returns. Any thread may call these.
namespace trimus::coordinator {

class EventBus;

// Deletes every turn of the task's conversation, with its runs, logs and files and the uploads that no other
// task names, and gives the turns. `approve` joins the first write, and may throw to keep everything. Throws
// a 409 if a turn has not ended.
std::vector<Task> delete_conversation(
    Store& store, EventBus& event_bus, const CompanyId& company, const TaskId& id,
    const std::function<void(Transaction&, const std::vector<Task>&)>& approve);

// Leaves those that a task or a run still has.
void delete_files_now(Store& store, const std::vector<std::string>& ids);

// For a heartbeat's reply: the conversations that the worker should remove. It is told until it lists the
// run as `stopping`.
std::vector<protocol::Stop> conversation_removals(Store& store, const WorkerId& worker,
                                                  const protocol::Heartbeat& heartbeat);

}  // namespace trimus::coordinator
