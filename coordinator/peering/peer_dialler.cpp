#include "coordinator/peering/peer_dialler.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "certs/trust.h"
#include "coordinator/a2a/client/peer_error.h"
#include "coordinator/store/secrets.h"
#include "shared/model/outcome.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kLongestRefusal = 4 * kKiB;
constexpr std::uint64_t kLargestReply = kMiB;

std::vector<IpAddress> addresses_of(const Endpoint& server) {
  try {
    return resolve_host(server.host);
  } catch (const InvalidInput& error) {
    throw http::Unreachable(fmt::format("cannot resolve {}: {}", server.host, error.what()));
  }
}

http::Error read_refusal(int status, std::string_view body) {
  try {
    const Json json = parse_json(body);
    const Field error = Field(json).at("error");
    return {status, error.at("code").text(), printable(error.at("message").text())};
  } catch (const InvalidInput&) {
    return {status, "unexpected_reply", fmt::format("it answered HTTP {}", status)};
  }
}

}  // namespace

OutboundConsent PeerDialler::consent_for(const Peer& peer) const {
  OutboundConsent consent = operators_.consent;
  if (!peer.added_by_operator) return consent;
  const Endpoint server = http::Url::parse(peer.url).endpoint;
  // As a name even if it is an address, which keeps link-local and metadata addresses shut.
  const ConsentedTarget target{.place = server.host, .port = server.port};
  consent.private_targets.push_back(target);
  if (server.host == "localhost" || server.host == "127.0.0.1" || server.host == "::1")
    consent.plain_http.push_back(target);
  return consent;
}

PeerAccess PeerDialler::access_to(const Peer& peer) const {
  PeerAccess access{.url = http::Url::parse(peer.url), .outbound = operators_};
  access.outbound.consent = consent_for(peer);
  access.outbound.trusted_pem = peer.authorities_pem;
  if (peer.secret) {
    const auto token =
        store_.read([&](Snapshot& db) { return open_secret(db, key_, peer.company, *peer.secret); });
    if (!token) {
      throw PeerError(
          reason::kSecretUnavailable, PeerError::Retry::never,
          fmt::format("its secret is gone; restore it with `trimus secret set {}`", *peer.secret));
    }
    access.bearer_token = trim(*token);
  }
  if (!peer.certificate_pem.empty()) {
    auto key_pem = open_peer_key(peer, key_);
    if (!key_pem) {
      throw PeerError(reason::kPeerAuth, PeerError::Retry::never,
                      "our key for it is damaged; remove it, and add it with a new invitation");
    }
    access.outbound.identity = {peer.certificate_pem, std::move(*key_pem)};
  }
  return access;
}

PeerAccess PeerDialler::access_to(const WorkerId& id) const {
  try {
    const auto peer = store_.read([&](Snapshot& db) { return load_peer(db, id); });
    if (!peer || peer->revoked_at)
      throw PeerError(reason::kPeerRevoked, PeerError::Retry::never, "it was revoked");
    return access_to(*peer);
  } catch (const StoreError&) {
    throw PeerError(reason::kPeerUnreachable, PeerError::Retry::safe,
                    "this coordinator cannot use its store");
  }
}

std::string PeerDialler::fetch_authority(const Peer& inviter, std::string_view fingerprint) const {
  const Endpoint server = http::Url::parse(inviter.url).endpoint;
  const OutboundConsent consent = consent_for(inviter);
  try {
    if (const auto proxy = http::consented_proxy(
            {.consent = consent, .proxy_variables = operators_.proxy_variables}, {server}))
      return certs::fetch_authority({server}, fingerprint, proxy);
  } catch (const http::Unreachable& error) {
    if (error.kind() == http::Unreachable::Kind::not_allowed)
      throw InvalidInput(std::string("url: ") + error.what());
    throw;
  }
  const std::vector<IpAddress> addresses = addresses_of(server);
  for (const IpAddress& address : addresses) {
    if (const auto refusal = outbound_refusal(consent, server, address, /*uses_tls=*/true))
      throw InvalidInput(fmt::format("url: {} may not be called: {}", inviter.url, *refusal));
  }
  std::string cause = server.host + " has no address";
  // The addresses that were checked, since the name may resolve otherwise the next time.
  for (const IpAddress& address : addresses) {
    try {
      return certs::fetch_authority({{address.str(), server.port}}, fingerprint);
    } catch (const http::Untrusted&) {
      throw;
    } catch (const http::Unreachable& error) {
      cause = error.what();
    }
  }
  throw http::Unreachable(cause);
}

void call_inviter(const PeerAccess& access, http::OutboundRequest request, const std::stop_token& stop,
                  const std::function<void(std::string_view)>& receive) {
  request.url.endpoint = access.url.endpoint;
  http::OutboundClient client(access.outbound);
  const std::stop_callback interruption(stop, [&] { client.interrupt(); });
  std::optional<http::OutboundReply> refusal;
  const auto pass_on = [&](std::string_view piece) {
    receive(piece);
    return true;
  };
  client.stream(request, http::keep_refusal(refusal, {.on_body = pass_on}));
  if (refusal) throw read_refusal(refusal->head.status, refusal->body.substr(0, kLongestRefusal));
}

Json post_to_inviter(const PeerAccess& access, std::string target, const Json& body,
                     std::chrono::seconds timeout, const std::stop_token& stop) {
  std::string reply;
  call_inviter(access,
               {.method = "POST",
                .url = {.target = std::move(target)},
                .headers = {{"Content-Type", "application/json"}},
                .body = to_text(body),
                .timeout = timeout,
                .max_reply_bytes = kLargestReply},
               stop, [&](std::string_view piece) { reply += piece; });
  return parse_json(reply);
}

}  // namespace trimus::coordinator
