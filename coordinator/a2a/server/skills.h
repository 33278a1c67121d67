#pragma once

#include "coordinator/a2a/wire/agent_card.h"
#include "coordinator/http/caller.h"
#include "coordinator/store/agents.h"
#include "shared/http/url.h"

// Published agents, as callers see them.
namespace trimus::coordinator {

bool takes_files(const Agent& agent);

// Those that the caller can run, by name.
std::vector<Agent> skills_of(Snapshot& db, const Caller& caller);

// The one that is named, or else the only one. Throws InvalidInput, which says the same of an agent that is
// not published as of one that does not exist.
Agent choose_skill(Snapshot& db, const Caller& caller, const std::optional<std::string>& name);

// It tells nothing of an agent but its name, its description and whether it takes files.
a2a::AgentCard card_with(const std::vector<Agent>& skills, const http::Url& origin);

}  // namespace trimus::coordinator
