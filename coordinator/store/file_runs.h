#pragma once

#include "coordinator/store/files.h"

namespace trimus::coordinator {

// The first few of the tasks that name the file, and that this worker or peer has been given.
std::vector<TaskId> first_tasks_given(Snapshot& db, const StoredFile& file, const WorkerId& worker);

}  // namespace trimus::coordinator
