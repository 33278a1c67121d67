#pragma once

#include "coordinator/store/files.h"
#include "shared/model/task_spec.h"

// A layer beneath another still holds what the upper one replaces. So it goes only to a peer that has been
// given it before.
namespace trimus::coordinator {

// Whether a peer that we dial gets the task's layers merged into one, since no client could send them anew.
bool merges_layers_for_peer(const TaskSpec& spec);

// For a task whose files have just been linked. Throws http::Error, with the code `missing_upload` if the
// client should send the whole tree.
void require_layers_known_to_peers(Snapshot& db, const Task& task, const TaskSpec& spec);

}  // namespace trimus::coordinator
