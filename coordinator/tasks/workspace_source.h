#pragma once

#include "coordinator/store/tasks.h"

namespace trimus::coordinator {

// For a task that has just been inserted: ties it to the upload that it names, or checks its git URL against
// the company's allowlist. Throws InvalidInput or http::Error if it cannot have that workspace.
void admit_workspace_source(Transaction& db, const Task& task, const TaskContent& content);

}  // namespace trimus::coordinator
