#pragma once

#include "coordinator/model/agent.h"
#include "coordinator/store/sql.h"
#include "shared/model/ids.h"

// A company's named presets.
namespace trimus::coordinator {

// Makes it, or replaces all but its `created_at` and `publication`.
void save_agent(Transaction& db, const CompanyId& company, const Agent& agent);
void save_publication(Transaction& db, const CompanyId& company, const Agent& agent);
std::optional<Agent> find_agent(Snapshot& db, const CompanyId& company, std::string_view name);
// A 404 that names the nearest agent, if there is none of this name.
Agent existing_agent(Snapshot& db, const CompanyId& company, std::string_view name);
// By name.
std::vector<Agent> list_agents(Snapshot& db, const CompanyId& company);
std::vector<Agent> list_published_agents(Snapshot& db, const CompanyId& company);
std::size_t count_agents(Snapshot& db, const CompanyId& company);
void delete_agent(Transaction& db, const CompanyId& company, std::string_view name);

}  // namespace trimus::coordinator
