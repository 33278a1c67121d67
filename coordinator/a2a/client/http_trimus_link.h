#pragma once

#include <memory>

#include "coordinator/a2a/client/peer_card.h"
#include "coordinator/a2a/client/trimus_link.h"

namespace trimus::coordinator {

// To the instance that `card` came from.
std::unique_ptr<TrimusLink> make_http_trimus_link(PeerAccessSource access, const PeerCard& card);

}  // namespace trimus::coordinator
