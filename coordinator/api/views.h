#pragma once

#include "coordinator/http/call.h"
#include "coordinator/store/agents.h"
#include "coordinator/store/denials.h"
#include "coordinator/store/egress.h"
#include "coordinator/store/results.h"
#include "coordinator/store/secrets.h"

// The objects of docs/reference/api.md.
namespace trimus::coordinator {

Json company_view(const Company& company);
Json token_view(const Token& token);
Json secret_view(const Secret& secret, const std::vector<std::string>& holders);
Json agent_view(const Agent& agent, const Token& viewer);
Json usage_view(const UsageTotal& total);
Json rule_view(const StoredRule& stored);
Json denial_view(const DenialEvent& event);
Json denied_name_view(const DeniedName& group);
// As a list shows it.
Json task_summary_view(const Task& task, Scheduler& scheduler);
// With its runs, denials and spec, as it is now.
Json task_view(const Call& call, const TaskId& id);
// The same as it was submitted, without a read of the store.
Json new_task_view(const Call& call, const Task& task, std::string_view spec);
// It tells nothing of the companies that `viewer` cannot see.
Json worker_view(const Worker& worker, const Scheduler::Presence& presence, const Token& viewer);
// With what its host accepts, and what its doctor found.
Json worker_detail_view(const Worker& worker, const Scheduler::Presence& presence, const Token& viewer);

}  // namespace trimus::coordinator
