#pragma once

#include "coordinator/a2a/wire/agent_card.h"
#include "coordinator/store/peers.h"
#include "coordinator/store/store.h"

// What an instance says to the one that it joined, beside a worker's calls and A2A. Each is a POST of JSON
// that is safe to repeat.
namespace trimus::coordinator {

// Takes protocol::Join, and gives protocol::JoinReply with one more key, `hop`. Both also carry `skills`.
inline constexpr const char* kPeerJoinPath = "/v1/peer/join";
// Takes the caller's `skills`, and gives ours.
inline constexpr const char* kPeerSkillsPath = "/v1/peer/skills";
// Revokes the caller.
inline constexpr const char* kPeerLeavePath = "/v1/peer/leave";

// For a joiner's Join and Hello. Its admin reads the refusal, so that names the instances by their roles.
void require_same_peer_protocol(std::uint64_t joiners);

// The names of a peer's skills are untrusted, so they are bounded and made printable.
std::vector<std::string> skills_on(const a2a::AgentCard& card);
// `{"skills": [...]}`, with what the peer can run here.
Json offer_skills(Store& store, const Peer& peer);
// Throws InvalidInput.
std::vector<std::string> read_skills(const Field& offer);
// It writes only if they have changed.
void remember_skills(Store& store, const Peer& peer, const std::vector<std::string>& skills);

}  // namespace trimus::coordinator
