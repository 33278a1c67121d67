// The calls of peering/peer_protocol.h, from an instance that we invited.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "certs/trust.h"
#include "coordinator/a2a/server/turn_output.h"
#include "coordinator/api/peer_handlers.h"
#include "coordinator/http/audit.h"
#include "coordinator/model/refusals.h"
#include "coordinator/peering/peer_revocation.h"
#include "coordinator/peering/peer_skills.h"
#include "coordinator/peering/peering.h"
#include "coordinator/store/audit.h"
#include "shared/text/strings.h"

namespace trimus::coordinator::handlers {
namespace {

http::Error unusable_peer_invitation(const std::string& fault) {
  return unauthenticated("the invitation " + fault + "; ask for another from `trimus peer invite`");
}

Invitation find_peer_invitation(Snapshot& db, const std::string& secret) {
  auto invitation = find_invitation(db, certs::hash_secret(trim(secret)));
  if (!invitation) throw unusable_peer_invitation("is not one of that coordinator's");
  if (!is_peer_invitation(db, *invitation)) throw unusable_peer_invitation("is for a worker");
  return std::move(*invitation);
}

// Whoever has a name gets the tasks for it. So a joiner cannot choose one that an admin has promised to
// another, nor a former peer's, which agents and queued tasks may still hold.
bool is_spoken_for(Snapshot& db, const CompanyId& company, const std::string& name) {
  const auto promises_it = [&](const Invitation& open) {
    return open.worker_name == name && open.companies.contains(company) && is_peer_invitation(db, open);
  };
  return find_peer(db, company, name) ||
         std::ranges::any_of(list_open_invitations(db, wall_now()), promises_it) ||
         !list_audit_records(db, company, {.action = "peer.remove", .target = name, .limit = 1}).empty();
}

// Spends the invitation, unless this same key already has.
Enrolment enrol_peer(Transaction& db, const Call& call, const Field& body, const protocol::Join& request) {
  const Services& services = call.services;
  const Invitation invitation = find_peer_invitation(db, request.secret);
  const std::string key = body.at("certificate_request").parsed(certs::request_key_fingerprint);
  if (auto earlier = find_enrolment(db, invitation, key)) return std::move(*earlier);
  if (invitation.withdrawn_at) throw unusable_peer_invitation("was withdrawn");
  if (!invitation.is_open(wall_now()))
    throw unusable_peer_invitation(invitation.used > 0 ? "has been used" : "has expired");

  Peer peer{
      .company = *invitation.companies.begin(),
      .id = WorkerId::generate(),
      .name = invitation.worker_name ? *invitation.worker_name : body.at("name").parsed(parse_peer_name),
      .kind = PeerKind::joiner,
      .tags = invitation.tags,
      .skills = read_skills(body),
      .created_at = wall_now()};
  const bool is_free = invitation.worker_name ? free_peer_name(db, services, peer.company, peer.name)
                                              : !is_spoken_for(db, peer.company, peer.name);
  if (!is_free) peer.name = peer.name.substr(0, 54) + "-" + peer.id.str().substr(0, 8);
  insert_peer(db, peer);

  Enrolment enrolment{{peer.id, peer.name, invitation.companies},
                      key,
                      services.authority.issue_worker(request.certificate_request_pem, peer.id, wall_now(),
                                                      services.certificates.lifetime)};
  services.event_bus.publish(db, events::HostEnrolled{insert_worker(db, invitation, enrolment, wall_now())});
  audit(db, call, peer,
        {"peer.join", peer.name, {peer.company}, "by invitation " + invitation.id().substr(0, 8)});
  return enrolment;
}

Peer calling_peer(Snapshot& db, const Call& call) {
  if (auto peer = load_peer(db, call.worker().id)) return std::move(*peer);
  throw unauthenticated("this route is for peers, and the certificate is a worker's");
}

}  // namespace

http::Response join_as_peer(Call& call) {
  const Services& services = call.services;
  const Field body = call.body();
  require_same_protocol(body.at("protocol").count());
  const protocol::Join request = protocol::Join::read(body);
  // By a read, so that a stranger's guess costs neither a signature nor a write.
  services.store.read([&](Snapshot& db) { find_peer_invitation(db, request.secret); });

  Json reply;
  const Peer peer = services.store.write([&](Transaction& db) {
    const Enrolment enrolment = enrol_peer(db, call, body, request);
    const WorkerIdentity& host = enrolment.worker;
    reply = protocol::JoinReply{host.id, host.name, host.companies, enrolment.certificate_pem,
                                services.trust_bundle}
                .to_json();
    reply["hop"] = hop_id(db, *host.companies.begin());
    return load_peer(db, host.id).value();
  });
  reply.update(offer_skills(services.store, peer));
  return http::json_response(reply);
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

}  // namespace trimus::coordinator::handlers
