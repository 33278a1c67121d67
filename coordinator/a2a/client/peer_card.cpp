#include "coordinator/a2a/client/peer_card.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/a2a/client/a2a_client.h"
#include "coordinator/a2a/wire/errors.h"
#include "coordinator/a2a/wire/extension.h"
#include "shared/model/outcome.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// An agent beneath a path has its card there, or at the root of its origin.
std::vector<std::string> card_targets(const std::string& target) {
  std::string path = target.substr(0, target.find('?'));
  const std::string query = target.substr(path.size());
  if (path.ends_with(".json")) return {target};
  if (path.ends_with('/')) path.pop_back();
  std::vector<std::string> targets{path + a2a::kCardPath + query};
  if (!path.empty()) targets.push_back(a2a::kCardPath + query);
  return targets;
}

Json download_card(const PeerAccessSource& access, http::Url url, const std::stop_token& stop) {
  std::string refusal;
  for (const std::string& target : card_targets(url.target)) {
    url.target = target;
    try {
      return call_peer_for_json(access, {.url = url, .timeout = kCardTimeout, .max_reply_bytes = kMiB}, stop);
    } catch (...) {
      const PeerError error = current_peer_error();
      if (error.reason() != std::string_view(reason::kPeerRejected)) throw PeerError(error);
      refusal = error.what();
    }
  }
  throw PeerError(reason::kPeerRejected, PeerError::Retry::never,
                  fmt::format("{} gives no agent card, so check the URL; {}", url.origin(), refusal));
}

a2a::Interface choose_interface(const a2a::AgentCard& card, const std::string& origin) {
  std::optional<std::string> elsewhere;
  for (const a2a::Interface& offered : card.interfaces) {
    if (offered.binding != a2a::kJsonRpc && offered.binding != a2a::kHttpJson) continue;
    if (offered.version != a2a::kVersion) continue;
    const std::string its_origin = read_from_peer([&] { return http::Url::parse(offered.url).origin(); });
    if (its_origin == origin) return offered;
    if (!elsewhere) elsewhere = its_origin;
  }
  throw PeerError(reason::kPeerBadReply, PeerError::Retry::never,
                  elsewhere
                      ? fmt::format("the card at {} directs calls to another origin, {}; if you trust "
                                    "that one, add the peer with its URL",
                                    origin, printable(*elsewhere))
                      : "its card offers A2A 1.0 over neither JSON-RPC nor HTTP+JSON; upgrade the agent");
}

}  // namespace

PeerCard fetch_public_card(const PeerAccessSource& access, const std::stop_token& stop) {
  const http::Url url = access().url;
  const Json document = download_card(access, url, stop);
  PeerCard found{.card = read_from_peer([&] { return a2a::read_agent_card(Field(document)); })};
  found.is_trimus = std::ranges::count(found.card.extension_uris, kTrimusExtensionUri) > 0;
  // A coordinator may not know the address by which it is reached, and its paths are fixed.
  found.chosen = found.is_trimus
                     ? a2a::Interface{url.origin() + a2a::kServicePath, a2a::kJsonRpc, a2a::kVersion, ""}
                     : choose_interface(found.card, url.origin());
  return found;
}

PeerCard fetch_peer_card(const PeerAccessSource& access, const std::stop_token& stop) {
  PeerCard found = fetch_public_card(access, stop);
  if (!found.card.has_extended_card) return found;
  try {
    found.card = A2aClient(access, found.chosen).extended_card(kCardTimeout, stop);
  } catch (const a2a::Error&) {
    // Another agent's public card will do, and its refusal says nothing of our credential.
    if (found.is_trimus) throw current_peer_error();
  }
  return found;
}

}  // namespace trimus::coordinator
