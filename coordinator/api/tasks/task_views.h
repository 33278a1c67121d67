#pragma once

#include "coordinator/http/call.h"

namespace trimus::coordinator {

// As a list shows it.
Json task_summary_view(const Task& task, Scheduler& scheduler);
// With its runs, denials and spec, as it is now.
Json task_view(const Services& services, const Token& viewer, const CompanyId& company, const TaskId& id);
// The same as it was submitted, without a read of the store.
Json new_task_view(const Call& call, const Task& task, std::string_view spec);

}  // namespace trimus::coordinator
