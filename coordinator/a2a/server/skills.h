#pragma once

#include "coordinator/http/call.h"
#include "coordinator/store/agents.h"

// Published agents, as callers see them.
namespace trimus::coordinator {

bool takes_files(const Agent& agent);

// Those that the caller can run, by name.
std::vector<Agent> skills_of(Snapshot& db, const Caller& caller);

// The one that is named, or else the only one. Throws InvalidInput, which says the same of an agent that is
// not published as of one that does not exist.
Agent choose_skill(Snapshot& db, const Caller& caller, const std::optional<std::string>& name);

// A card tells nothing of an agent but its name, its description and whether it takes files. The public one
// shows what the company's admins chose to show to anybody.
Json public_card(const Services& services, const CompanyId& company);
Json extended_card(const Services& services, const Caller& caller);

}  // namespace trimus::coordinator
