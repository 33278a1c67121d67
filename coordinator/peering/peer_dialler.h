#pragma once

#include <stop_token>

#include "coordinator/a2a/client/peer_access.h"
#include "coordinator/store/peers.h"
#include "coordinator/store/store.h"

namespace trimus::coordinator {

// Turns a stored peer into the means to call it. It can be copied, and any thread may use it.
class PeerDialler {
 public:
  PeerDialler(Store& store, const EncryptionKey& key, http::OutboundOptions operators)
      : store_(store), key_(key), operators_(std::move(operators)) {}

  // These two throw PeerError. The second reads the peer as it is now, and refuses one that was revoked.
  PeerAccess access_to(const Peer& peer) const;
  PeerAccess access_to(const WorkerId& id) const;

  // The CA with that fingerprint, from an inviter that we do not trust yet. Throws InvalidInput if its
  // address needs consent, and otherwise http::Unreachable.
  std::string fetch_authority(const Peer& inviter, std::string_view fingerprint) const;

 private:
  OutboundConsent consent_for(const Peer& peer) const;

  Store& store_;
  const EncryptionKey& key_;
  http::OutboundOptions operators_;
};

// One request to an inviter's own API, at `request.url.target`. The body of a success goes to `receive`.
// Throws http::Error for a refusal, and http::Unreachable.
void call_inviter(const PeerAccess& access, http::OutboundRequest request, const std::stop_token& stop,
                  const std::function<void(std::string_view)>& receive);

Json post_to_inviter(const PeerAccess& access, std::string target, const Json& body,
                     std::chrono::seconds timeout, const std::stop_token& stop = {});

}  // namespace trimus::coordinator
