#pragma once

#include <chrono>
#include <stop_token>

#include "coordinator/a2a/client/peer_access.h"
#include "coordinator/a2a/wire/agent_card.h"

namespace trimus::coordinator {

// What a peer says of itself. All text in `card` is untrusted.
struct PeerCard {
  a2a::AgentCard card;
  a2a::Interface chosen;  // The first that speaks A2A 1.0 in a binding of ours, at the peer's own origin.
  bool is_trimus = false;
};

inline constexpr std::chrono::seconds kCardTimeout{20};

// The public card, which is enough to delegate. Throws PeerError, also if no interface can be used.
PeerCard fetch_public_card(const PeerAccessSource& access, const std::stop_token& stop);

// For `peer add` and health: the extended card where there is one, which proves the credential too and holds
// a Trimus peer's skills. Throws PeerError.
PeerCard fetch_peer_card(const PeerAccessSource& access, const std::stop_token& stop = {});

}  // namespace trimus::coordinator
