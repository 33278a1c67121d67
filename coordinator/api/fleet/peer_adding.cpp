// Adding a peer that we dial: an agent by its URL, or an instance by its invitation.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "certs/trust.h"
#include "coordinator/a2a/client/peer_card.h"
#include "coordinator/a2a/client/peer_error.h"
#include "coordinator/api/fleet/hosts.h"
#include "coordinator/http/audit.h"
#include "coordinator/model/refusals.h"
#include "coordinator/peering/peer_protocol.h"
#include "coordinator/peering/peering.h"
#include "coordinator/store/secrets.h"
#include "coordinator/tasks/grants.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// Each has threads of its own.
constexpr std::size_t kMostPeers = 100;
constexpr std::chrono::seconds kJoinTimeout{20};

http::Error name_taken(const std::string& name) {
  return conflict(fmt::format(
      "name: the company has another peer {0}; choose a new name, or run `trimus peer remove {0}`", name));
}

http::Error peer_unusable(const std::string& cause) {
  return {422, "peer_unusable", "the peer was not added: " + printable(cause)};
}

void insert_dialled_peer(Transaction& db, const Services& services, const Peer& peer) {
  if (!free_peer_name(db, services, peer.company, peer.name)) throw name_taken(peer.name);
  if (list_peers(db, peer.company).size() >= kMostPeers)
    throw limit_reached(fmt::format("the company has {} peers, which is the most; remove one", kMostPeers));
  insert_peer(db, peer);
  EventBus::tell_others(db, events::PeersChanged{});
}

void audit_addition(Transaction& db, const Call& call, const Peer& peer) {
  std::string detail = fmt::format("{} at {}", to_string(peer.kind), http::Url::parse(peer.url).origin());
  if (peer.secret) detail += ", secret " + *peer.secret;
  if (!peer.tags.empty()) detail += ", tags " + join({peer.tags.begin(), peer.tags.end()}, ",");
  audit(db, call, {"peer.add", peer.name, {peer.company}, detail});
}

// The live peer of that name, if this is the request that added it.
std::optional<Peer> find_repeat(Snapshot& db, const Peer& wanted) {
  auto held = find_peer(db, wanted.company, wanted.name);
  if (!held || held->revoked_at || held->is_joining()) return std::nullopt;
  const bool is_same = wanted.kind == PeerKind::inviter
                           ? held->invitation_hash == wanted.invitation_hash
                           : held->kind == wanted.kind && held->url == wanted.url &&
                                 held->secret == wanted.secret &&
                                 held->authorities_pem == wanted.authorities_pem;
  if (!is_same) throw name_taken(wanted.name);
  if (!std::ranges::includes(held->tags, wanted.tags))
    throw conflict("tags: the peer was added with others; change them with `trimus peer tag " + held->name +
                   "`");
  return held;
}

Peer add_agent(const Call& call, Peer peer) {
  const Services& services = call.services;
  services.store.read([&](Snapshot& db) {
    if (peer.secret && !find_secret(db, peer.company, *peer.secret))
      throw InvalidInput("secret: " + explain_unknown_secret(db, peer.company, *peer.secret));
  });
  try {
    peer.skills = skills_on(fetch_peer_card([&] { return services.peering.dialler().access_to(peer); }).card);
  } catch (const PeerError& error) {
    throw peer_unusable(error.what());
  }
  return services.store.write([&](Transaction& db) {
    if (auto held = find_repeat(db, peer)) return std::move(*held);
    insert_dialled_peer(db, services, peer);
    audit_addition(db, call, peer);
    return peer;
  });
}

// The key is stored before the invitation is spent, so that a join whose reply was lost can be repeated.
Peer begin_joining(Transaction& db, const Services& services, Peer peer) {
  const auto own = find_invitation(db, peer.invitation_hash);
  if (own && own->companies.contains(peer.company))
    throw InvalidInput("invitation: this company made it; run the line on the other instance");
  std::string key_pem = certs::generate_key();
  for (const Peer& other : list_peers(db, peer.company)) {
    if (other.invitation_hash != peer.invitation_hash || other.revoked_at) continue;
    if (!other.is_joining()) throw conflict("invitation: it was used for the peer " + other.name);
    key_pem = open_peer_key(other, services.key).value_or(key_pem);
    delete_peer(db, other);
  }
  seal_peer_key(peer, services.key, key_pem);
  insert_dialled_peer(db, services, peer);
  return peer;
}

void trade_invitation(const Services& services, Peer& peer, protocol::Join request) {
  const PeerDialler& dialler = services.peering.dialler();
  request.certificate_request_pem = certs::make_request(open_peer_key(peer, services.key).value());
  Json body = request.to_json();
  body.update(offer_skills(services.store, peer));
  const Json json = post_to_inviter(dialler.access_to(peer), kPeerJoinPath, body, kJoinTimeout);
  const Field reply(json);
  const auto joined = protocol::JoinReply::read(reply);
  // Both throw for what is no certificate.
  certs::expiry(joined.certificate_pem);
  certs::expiry(joined.authorities_pem);
  peer.certificate_pem = joined.certificate_pem;
  peer.authorities_pem = joined.authorities_pem;
  peer.hop = reply.at("hop").text();
  peer.skills = read_skills(reply);
}

Peer add_inviter(const Call& call, const Field& body, Peer peer) {
  const Services& services = call.services;
  const std::string fingerprint = body.at("fingerprint").parsed(certs::parse_fingerprint);
  const auto own_name = body.find("own_name");
  const protocol::Join request{
      .secret = std::string(trim(body.at("invitation").text())),
      .name = own_name ? own_name->parsed(parse_peer_name) : name_among_peers(call.company())};
  try {
    peer.authorities_pem = services.peering.dialler().fetch_authority(peer, fingerprint);
  } catch (const http::Unreachable& error) {
    throw peer_unusable(error.what());
  }
  peer = services.store.write([&](Transaction& db) { return begin_joining(db, services, peer); });
  try {
    trade_invitation(services, peer, request);
  } catch (const http::Error& refusal) {
    if (!refusal.is_transient()) services.store.write([&](Transaction& db) { delete_peer(db, peer); });
    throw peer_unusable(refusal.what());
  } catch (const http::Unreachable& error) {
    throw peer_unusable(std::string(error.what()) + "; run the same line again");
  } catch (const InvalidInput& error) {
    throw peer_unusable(std::string("its reply cannot be used: ") + error.what());
  }
  services.store.write([&](Transaction& db) {
    if (!load_peer(db, peer.id))
      throw conflict("another request is adding this peer; see `trimus peer list`");
    update_peer(db, peer);
    EventBus::tell_others(db, events::PeersChanged{});
    audit_addition(db, call, peer);
  });
  return peer;
}

Peer read_request(const Call& call, const Field& body) {
  Peer peer{.company = call.company(),
            .id = WorkerId::generate(),
            .name = body.at("name").parsed(parse_peer_name),
            .created_at = wall_now(),
            .added_by_operator = call.token().role == Role::instance_operator};
  if (const auto tags = body.find("tags")) peer.tags = read_tags(*tags);
  if (const auto invitation = body.find("invitation")) {
    body.allow_only({"name", "tags", "url", "invitation", "fingerprint", "own_name"});
    peer.kind = PeerKind::inviter;
    peer.url = body.at("url").parsed(http::Url::parse_coordinator).str();
    peer.invitation_hash = certs::hash_secret(trim(invitation->text()));
    return peer;
  }
  body.allow_only({"name", "tags", "url", "secret", "ca", "invitation"});
  peer.url = body.at("url").parsed(http::Url::parse).str();
  if (const auto secret = body.find("secret")) peer.secret = secret->parsed(parse_secret_name);
  if (const auto authorities = body.find("ca")) {
    // Only the certificates, should the file hold a key too.
    peer.authorities_pem =
        authorities->parsed([](std::string_view pem) { return certs::merge_bundles(pem, pem); });
  }
  return peer;
}

}  // namespace

std::pair<Peer, bool> add_dialled_peer(const Call& call, const Field& body) {
  const Peer peer = read_request(call, body);
  if (auto held = call.services.store.read([&](Snapshot& db) { return find_repeat(db, peer); }))
    return {std::move(*held), false};
  return {peer.kind == PeerKind::inviter ? add_inviter(call, body, peer) : add_agent(call, peer), true};
}

}  // namespace trimus::coordinator
