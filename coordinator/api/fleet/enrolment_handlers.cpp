// Issuing and renewing the certificates of workers, and of the instances that join as peers.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "certs/trust.h"
#include "coordinator/a2a/server/turn_output.h"
#include "coordinator/api/fleet/hosts.h"
#include "coordinator/api/fleet/routes.h"
#include "coordinator/http/audit.h"
#include "coordinator/model/refusals.h"
#include "coordinator/peering/peer_protocol.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

struct Applicant {
  std::string name;
  std::string request_pem;
  std::string key_fingerprint;

  Enrolment certified_as(WorkerIdentity worker, const Services& services) const {
    std::string certificate =
        services.authority.issue_worker(request_pem, worker.id, wall_now(), services.certificates.lifetime);
    return {std::move(worker), key_fingerprint, std::move(certificate)};
  }
};

http::Error unusable_invitation(bool for_peer, const std::string& fault) {
  const char* remedy =
      for_peer ? "ask for another from `trimus peer invite`" : "make another with `trimus worker invite`";
  return unauthenticated(fmt::format("the invitation {}; {}", fault, remedy));
}

Invitation presented_invitation(Snapshot& db, const protocol::Join& request, bool for_peer) {
  auto invitation = find_invitation(db, certs::hash_secret(trim(request.secret)));
  if (invitation && invitation->for_peer == for_peer) return std::move(*invitation);
  if (invitation) throw unusable_invitation(for_peer, for_peer ? "is for a worker" : "is for a peer");
  throw unusable_invitation(for_peer,
                            fmt::format("is not one of {} coordinator's", for_peer ? "that" : "this"));
}

void require_open(const Invitation& invitation) {
  if (invitation.is_open(wall_now())) return;
  std::string fault =
      invitation.uses == 1 ? "has been used" : fmt::format("has been used all {} times", invitation.uses);
  if (invitation.used < invitation.uses) fault = "has expired";
  throw unusable_invitation(invitation.for_peer, invitation.withdrawn_at ? "was withdrawn" : fault);
}

Json join_reply(const Services& services, const Enrolment& enrolment) {
  const WorkerIdentity& host = enrolment.worker;
  return protocol::JoinReply{host.id, host.name, host.companies, enrolment.certificate_pem,
                             services.trust_bundle}
      .to_json();
}

// The worker that this host used to be, if nothing else can be that worker now. Taking its id again keeps
// the host's conversations within reach, and lets it deliver the logs in its journal.
std::optional<Worker> find_former_self(Snapshot& db, const Call& call, const Invitation& invitation,
                                       const Applicant& applicant) {
  const std::optional<WorkerKey> key = call.presented_worker(db);
  // With the old key, a revoked certificate would come back to life too.
  if (!key || key->key_fingerprint == applicant.key_fingerprint || load_peer(db, key->worker.id))
    return std::nullopt;
  std::optional<Worker> worker = load_worker(db, key->worker.id);
  if (!worker || worker->identity.companies != invitation.companies ||
      invitation.worker_name.value_or(worker->identity.name) != worker->identity.name) {
    return std::nullopt;
  }
  // The thief of a host may well have the invitation of its machine image too.
  if (worker->revoked_at) return invitation.uses == 1 ? worker : std::nullopt;
  const Services& services = call.services;
  // After a restore, the store's expiry can be that of a worker which is alive and has renewed since.
  const bool has_lapsed =
      services.certificates.judge(worker->certificate_expires_at, wall_now()) == certs::Validity::lapsed &&
      !services.scheduler.presence(worker->identity.id, Clock::now()).online;
  return has_lapsed ? worker : std::nullopt;
}

Worker enrol_again(Transaction& db, const Invitation& invitation, const Enrolment& enrolment,
                   const Worker& former) {
  TagSet tags = invitation.tags;
  // A key that no longer works proves too little to inherit grants: an admin must have meant this worker.
  if (invitation.worker_name && !former.revoked_at) {
    std::ranges::copy_if(former.granted_tags, std::inserter(tags, tags.end()), [&](const std::string& tag) {
      return std::ranges::count(invitation.tags, tag_name(tag), tag_name) == 0;
    });
  }
  return reinstate_worker(db, invitation, enrolment, tags);
}

// Spends a use of the invitation, unless this same key already has.
Enrolment enrol(Transaction& db, const Call& call, const Invitation& invitation, const Applicant& applicant) {
  const Services& services = call.services;
  if (auto earlier = find_enrolment(db, invitation, applicant.key_fingerprint)) return std::move(*earlier);
  require_open(invitation);

  const std::optional<Worker> former = find_former_self(db, call, invitation, applicant);
  WorkerIdentity identity =
      former ? former->identity : WorkerIdentity{WorkerId::generate(), applicant.name, invitation.companies};
  // Hosts made from one image share a name, and each must still be able to join.
  if (!former && worker_name_is_taken(db, identity)) identity.name += "-" + identity.id.str().substr(0, 8);
  Enrolment enrolment = applicant.certified_as(identity, services);
  const Worker worker = former ? enrol_again(db, invitation, enrolment, *former)
                               : insert_worker(db, invitation, enrolment, wall_now());
  services.event_bus.publish(db, events::HostEnrolled{worker});
  audit(db, call, identity,
        {"worker.join", identity.name, identity.companies,
         fmt::format("{}by invitation {}", former ? "again, " : "", invitation.id().substr(0, 8))});
  return enrolment;
}

http::Response join_as_worker(Call& call) {
  const Services& services = call.services;
  const Field body = call.body();
  require_same_protocol(body.at("protocol").count());
  const protocol::Join request = protocol::Join::read(body);
  const auto find = [&](Snapshot& db) { return presented_invitation(db, request, /*for_peer=*/false); };
  // By a read, so that a stranger's guess costs neither a signature nor a write.
  const Invitation invitation = services.store.read(find);

  const Applicant applicant{
      invitation.worker_name ? *invitation.worker_name : body.at("name").parsed(parse_worker_name),
      request.certificate_request_pem, body.at("certificate_request").parsed(certs::request_key_fingerprint)};
  const Enrolment enrolment =
      services.store.write([&](Transaction& db) { return enrol(db, call, find(db), applicant); });
  return http::json_response(join_reply(services, enrolment));
}

// Whoever has a name gets the tasks for it. So a joiner cannot choose one that an admin has promised to
// another, nor a former peer's, which agents and queued tasks may still hold.
bool is_spoken_for(Snapshot& db, const CompanyId& company, const std::string& name) {
  const auto promises_it = [&](const Invitation& open) {
    return open.worker_name == name && open.companies.contains(company) && open.for_peer;
  };
  return find_peer(db, company, name) ||
         std::ranges::any_of(list_open_invitations(db, wall_now()), promises_it) ||
         !list_audit_records(db, company, {.action = "peer.remove", .target = name, .limit = 1}).empty();
}

// Spends the invitation, unless this same key already has.
Enrolment enrol_peer(Transaction& db, const Call& call, const Field& body, const protocol::Join& request) {
  const Services& services = call.services;
  const Invitation invitation = presented_invitation(db, request, /*for_peer=*/true);
  const std::string key = body.at("certificate_request").parsed(certs::request_key_fingerprint);
  if (auto earlier = find_enrolment(db, invitation, key)) return std::move(*earlier);
  require_open(invitation);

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

  const Applicant applicant{peer.name, request.certificate_request_pem, key};
  Enrolment enrolment = applicant.certified_as({peer.id, peer.name, invitation.companies}, services);
  services.event_bus.publish(db, events::HostEnrolled{insert_worker(db, invitation, enrolment, wall_now())});
  audit(db, call, peer,
        {"peer.join", peer.name, {peer.company}, "by invitation " + invitation.id().substr(0, 8)});
  return enrolment;
}

http::Response join_as_peer(Call& call) {
  const Services& services = call.services;
  const Field body = call.body();
  require_same_peer_protocol(body.at("protocol").count());
  const protocol::Join request = protocol::Join::read(body);
  // By a read, so that a stranger's guess costs neither a signature nor a write.
  services.store.read([&](Snapshot& db) { presented_invitation(db, request, /*for_peer=*/true); });

  Json reply;
  const Peer peer = services.store.write([&](Transaction& db) {
    const Enrolment enrolment = enrol_peer(db, call, body, request);
    const WorkerIdentity& host = enrolment.worker;
    reply = join_reply(services, enrolment);
    reply["hop"] = hop_id(db, *host.companies.begin());
    return load_peer(db, host.id).value();
  });
  reply.update(offer_skills(services.store, peer));
  return http::json_response(reply);
}

http::Response renew(Call& call) {
  const Services& services = call.services;
  const Field body = call.body();
  const Applicant applicant{call.worker().name, protocol::Renew::read(body).certificate_request_pem,
                            body.at("certificate_request").parsed(certs::request_key_fingerprint)};
  if (applicant.key_fingerprint != call.request.client_certificate()->key_fingerprint)
    body.at("certificate_request").fail("must be for the key that the worker enrolled with");

  const std::string certificate = applicant.certified_as(call.worker(), services).certificate_pem;
  try {
    services.store.write([&](Transaction& db) { save_certificate(db, call.worker().id, certificate); });
  } catch (const StoreError&) {
    // Ignored: the store has logged it. No request is checked against that copy, so a full disk need not
    // let the whole fleet's certificates run out.
  }
  const auto renew_in = services.certificates.renew_in(certs::expiry(certificate), wall_now());
  return http::json_response(protocol::RenewReply{certificate, services.trust_bundle, renew_in}.to_json());
}

http::Response get_authorities(Call& call) {
  return http::json_response({{"authorities", call.services.trust_bundle}});
}

}  // namespace

std::vector<Route> enrolment_routes() {
  return {
      {"GET", "/v1/authorities", Role::viewer, get_authorities},
      {"POST", protocol::Join::kPath, Credential::invitation, join_as_worker},
      {"POST", kPeerJoinPath, Credential::invitation, join_as_peer},
      {"POST", protocol::Renew::kPath, Credential::renewable_certificate, renew},
  };
}

}  // namespace trimus::coordinator
