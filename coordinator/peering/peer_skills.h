#pragma once

#include "coordinator/a2a/wire/agent_card.h"
#include "coordinator/store/peers.h"
#include "coordinator/store/store.h"

// The names of skills, on their way between peers. A peer's are untrusted, so they are bounded and printable.
namespace trimus::coordinator {

std::vector<std::string> skills_on(const a2a::AgentCard& card);
// `{"skills": [...]}`, with what the peer can run here.
Json offer_skills(Store& store, const Peer& peer);
// Throws InvalidInput.
std::vector<std::string> read_skills(const Field& offer);
// It writes only if they have changed.
void remember_skills(Store& store, const Peer& peer, const std::vector<std::string>& skills);

}  // namespace trimus::coordinator
