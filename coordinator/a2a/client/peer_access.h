#pragma once

#include <functional>
#include <string>

#include "coordinator/http/outbound/outbound.h"

namespace trimus::coordinator {

// How to reach a peer, and what to show it.
struct PeerAccess {
  // The agent's base URL, or its card's. Credentials go to this origin and no other.
  http::Url url;
  http::OutboundOptions outbound;  // The operator's consent, whom to trust, and our certificate if any.
  std::string bearer_token;        // Empty for none.
};

// Asked before every request, so that renewal and revocation apply to work in progress. Throws PeerError
// with Retry::never if the peer may no longer be called, or its secret is gone.
using PeerAccessSource = std::function<PeerAccess()>;

}  // namespace trimus::coordinator
