// Adding, showing, tagging, revoking and removing peers.
#include <fmt/core.h>

#include "coordinator/api/common/parameters.h"
#include "coordinator/api/fleet/hosts.h"
#include "coordinator/api/fleet/routes.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/paging.h"
#include "coordinator/peering/peer_protocol.h"
#include "coordinator/peering/peer_revocation.h"
#include "coordinator/peering/peering.h"
#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

constexpr std::chrono::seconds kLeaveTimeout{5};

const char* state_of(const Peer& peer, const PeerHealth& health) {
  if (peer.revoked_at) return "revoked";
  if (health.problem) return "offline";
  return health.last_seen_at ? "online" : "connecting";
}

std::vector<Peer> peers_of(Snapshot& db, const CompanyId& company) {
  std::vector<Peer> peers = list_peers(db, company);
  std::erase_if(peers, [](const Peer& peer) { return peer.is_joining(); });
  return peers;
}

Peer peer_in_path(Snapshot& db, const Call& call) {
  const std::string name = to_lower(trim(call.request.parameter("name")));
  std::vector<std::string> names;
  for (Peer& peer : peers_of(db, call.company())) {
    if (peer.name == name) return std::move(peer);
    names.push_back(peer.name);
  }
  throw not_found(fmt::format("the company has no peer {}; {}", quote(name),
                              names.empty() ? "add one with `trimus peer add`" : suggest(name, names)));
}

Json peer_view(const Call& call, const Peer& peer) {
  const PeerHealth health = call.services.peering.health(peer);
  Json url;
  // Its path or query may hold a key.
  if (!peer.url.empty())
    url = call.token().role >= Role::admin ? peer.url : http::Url::parse(peer.url).origin();
  return {{"id", peer.id.str()},
          {"name", peer.name},
          {"kind", to_string(peer.kind)},
          {"state", state_of(peer, health)},
          {"problem", json_of(health.problem)},
          {"last_seen_at", json_of(health.last_seen_at)},
          {"url", std::move(url)},
          {"secret", json_of(peer.secret)},
          {"tags", peer.tags},
          {"skills", peer.skills},
          {"created_at", format_timestamp(peer.created_at)},
          {"revoked_at", json_of(peer.revoked_at)}};
}

// Once the store has it revoked. An inviter is told, so that its tasks for us stop waiting.
Json end_peering(const Call& call, const Peer& peer) {
  Peering& peering = call.services.peering;
  peering.refresh(peer);
  Json view = peer_view(call, peer);
  if (peer.kind != PeerKind::inviter) return view;
  try {
    post_to_inviter(peering.dialler().access_to(peer), kPeerLeavePath, Json::object(), kLeaveTimeout);
    view["told"] = true;
  } catch (const http::Error& refusal) {
    view["told"] = refusal.code() == protocol::code::kWorkerRevoked;
  } catch (const std::exception&) {
    view["told"] = false;
  }
  return view;
}

http::Response get_peers(Call& call) {
  const Paging paging(call.query());
  return paging.reply_sorted(
      call.services.store.read([&](Snapshot& db) { return peers_of(db, call.company()); }),
      std::mem_fn(&Peer::name), [&](const Peer& peer) { return peer_view(call, peer); });
}

http::Response get_peer(Call& call) {
  return http::json_response(
      peer_view(call, call.services.store.read([&](Snapshot& db) { return peer_in_path(db, call); })));
}

http::Response add_peer(Call& call) {
  const auto [peer, is_new] = add_dialled_peer(call, call.body(kMiB));
  call.services.peering.refresh(peer);
  return http::json_response(peer_view(call, peer), is_new ? 201 : 200);
}

http::Response tag_peer(Call& call) {
  const Retagging change = Retagging::read(call.body());
  const Services& services = call.services;
  const Peer tagged = services.store.write([&](Transaction& db) {
    Peer peer = peer_in_path(db, call);
    const TagSet tags = change.applied_to(peer.tags);
    if (std::exchange(peer.tags, tags) == tags) return peer;
    update_peer(db, peer);
    EventBus::tell_others(db, events::PeersChanged{});
    if (peer.kind == PeerKind::joiner) {
      save_granted_tags(db, peer.id, tags);
      services.event_bus.publish(db, events::HostEnrolled{load_worker(db, peer.id).value()});
    }
    const std::string words = tags.empty() ? "none" : join({tags.begin(), tags.end()}, ",");
    audit(db, call, {"peer.tag", peer.name, {peer.company}, "tags: " + words});
    return peer;
  });
  services.peering.refresh(tagged);
  return http::json_response(peer_view(call, tagged));
}

http::Response revoke_peer(Call& call) {
  call.body().allow_only({});
  const Peer revoked = call.services.store.write([&](Transaction& db) {
    Peer peer = peer_in_path(db, call);
    if (mark_peer_revoked(db, call.services, peer))
      audit(db, call, {"peer.revoke", peer.name, {peer.company}});
    return peer;
  });
  return http::json_response(end_peering(call, revoked));
}

http::Response remove_peer(Call& call) {
  const Peer removed = call.services.store.write([&](Transaction& db) {
    Peer peer = peer_in_path(db, call);
    forget_peer(db, call.services, peer);
    audit(db, call, {"peer.remove", peer.name, {peer.company}});
    return peer;
  });
  Json view = end_peering(call, removed);
  view["state"] = "removed";
  return http::json_response(view);
}

// The rest are the calls of peering/peer_protocol.h, from an instance that we invited.
Peer calling_peer(Snapshot& db, const Call& call) {
  if (auto peer = load_peer(db, call.worker().id)) return std::move(*peer);
  throw unauthenticated("this route is for peers, and the certificate is a worker's");
}

http::Response exchange_skills(Call& call) {
  Store& store = call.services.store;
  const Field body = call.body();
  const Peer peer = store.read([&](Snapshot& db) { return calling_peer(db, call); });
  remember_skills(store, peer, read_skills(body));
  return http::json_response(offer_skills(store, peer));
}

http::Response leave_as_peer(Call& call) {
  call.body();
  call.services.peering.refresh(call.services.store.write([&](Transaction& db) {
    Peer peer = calling_peer(db, call);
    if (mark_peer_revoked(db, call.services, peer))
      audit(db, call, peer, {"peer.revoke", peer.name, {peer.company}, "by the other side"});
    return peer;
  }));
  return http::json_response(Json::object());
}

}  // namespace

std::vector<Route> peer_routes() {
  return {
      {"POST", kCompanyPath + "/peers", Role::admin, add_peer},
      {"GET", kCompanyPath + "/peers", Role::viewer, get_peers, {"cursor", "limit"}},
      {"GET", kCompanyPath + "/peers/:name", Role::viewer, get_peer},
      {"POST", kCompanyPath + "/peers/:name/tags", Role::admin, tag_peer},
      {"POST", kCompanyPath + "/peers/:name/revoke", Role::admin, revoke_peer},
      {"DELETE", kCompanyPath + "/peers/:name", Role::admin, remove_peer},
      {"POST", kPeerSkillsPath, Credential::worker_certificate, exchange_skills},
      {"POST", kPeerLeavePath, Credential::renewable_certificate, leave_as_peer},
  };
}

}  // namespace trimus::coordinator
