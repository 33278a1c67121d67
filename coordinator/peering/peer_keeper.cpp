#include "coordinator/peering/peer_keeper.h"

#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "certs/trust.h"
#include "coordinator/a2a/client/delegate.h"
#include "coordinator/a2a/client/peer_card.h"
#include "coordinator/a2a/server/turn_output.h"
#include "coordinator/offhost/dispatchers.h"
#include "coordinator/offhost/patience.h"
#include "coordinator/peering/inviter.h"
#include "coordinator/peering/peer_protocol.h"
#include "coordinator/peering/peer_revocation.h"
#include "coordinator/store/audit.h"
#include "coordinator/store/dispatch_journal.h"
#include "shared/log/log.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kInviterInterval{5};
constexpr std::chrono::seconds kAgentInterval{30};
constexpr std::chrono::seconds kCheckTimeout{10};
// Whatever the other side says, or however often it refuses.
constexpr std::chrono::milliseconds kShortestInterval{500};

// The peer's own id names the journal of the runs that we send to it.
WorkerId claimer_id(const Peer& peer) {
  return WorkerId::parse(sha256_hex("claims/" + peer.id.str()).substr(0, 32));
}

// It outlives the keeper.
Executor sender_to(const Services& services, const PeerDialler& dialler, const Peer& peer) {
  const DelegationTerms terms{
      .peer = peer.name,
      .hop = services.store.read([&](Snapshot& db) { return hop_id(db, peer.company); }),
      .max_file_bytes = services.limits.artifacts_size,
      .scratch_directory = services.dispatchers.scratch_directory()};
  return [terms, dialler, id = peer.id](Job& job) {
    return delegate(job, terms, [&] { return dialler.access_to(id); });
  };
}

}  // namespace

PeerKeeper::PeerKeeper(const Services& services, PeerDialler dialler, const Peer& peer, PeerHealth health,
                       std::optional<CoordinatorId> duty)
    : services_(services),
      dialler_(std::move(dialler)),
      first_(peer),
      duty_(std::move(duty)),
      health_(std::move(health)) {
  refresh();
  if (duty_) thread_ = std::jthread([this](const std::stop_token& stop) { keep(stop); });
}

void PeerKeeper::detach() {
  thread_.request_stop();
  const std::lock_guard lock(dispatch_mutex_);
  if (claimer_) claimer_->detach();
}

PeerHealth PeerKeeper::health() {
  if (!duty_) {
    PeerHealth found = services_.store.read([&](Snapshot& db) { return load_peer_health(db, first_); });
    if (found.problem || found.last_seen_at) return found;
  }
  const std::lock_guard lock(mutex_);
  return health_;
}

void PeerKeeper::check_soon() {
  const std::lock_guard lock(mutex_);
  is_prompted_ = true;
  prompted_.notify_all();
}

bool PeerKeeper::refresh() {
  const std::lock_guard lock(dispatch_mutex_);
  const auto peer = services_.store.read([&](Snapshot& db) { return load_peer(db, first_.id); });
  if (!peer || peer->revoked_at) {
    services_.dispatchers.remove_peer(first_.id);
    claimer_.reset();
    services_.store.write([&](Transaction& db) { delete_journal(db, first_.company, claimer_id(first_)); });
    cancel_tasks_from(services_, first_);
    return false;
  }
  services_.dispatchers.put_peer({peer->company, peer->id, peer->name, peer->tags, health().problem},
                                 sender_to(services_, dialler_, *peer));
  if (peer->kind != PeerKind::inviter || claimer_ || !duty_) return true;
  claimer_ = std::make_unique<Dispatcher>(
      services_.store,
      Dispatcher::Options{peer->company, claimer_id(*peer), "the link to the peer " + peer->name,
                          static_cast<int>(services_.limits.peer_runs),
                          services_.dispatchers.scratch_directory(), *duty_},
      make_inviter_source(dialler_, peer->id, services_.limits.workspace_size, [this] { check_soon(); }),
      inviter_executor(services_, *peer));
  return true;
}

void PeerKeeper::keep(const std::stop_token& stop) {
  const std::chrono::seconds interval = first_.kind == PeerKind::inviter ? kInviterInterval : kAgentInterval;
  for (Backoff backoff(1s, interval); !stop.stop_requested();) {
    Deadline next = Clock::now() + interval;
    try {
      const auto peer = services_.store.read([&](Snapshot& db) { return load_peer(db, first_.id); });
      if (!peer || peer->revoked_at) {
        refresh();
        return;
      }
      check(*peer, stop);
      if (health().problem) {
        next = Clock::now() + backoff.next();
      } else {
        backoff.reset();
        if (peer->kind == PeerKind::inviter) next = std::min(next, renew_at_);
      }
    } catch (const std::exception& error) {
      if (!stop.stop_requested()) log::warn("cannot check on the peer {}: {}", first_.name, error.what());
    }
    sleep_for(stop, kShortestInterval);
    std::unique_lock lock(mutex_);
    prompted_.wait_until(lock, stop, next, [&] { return is_prompted_; });
    is_prompted_ = false;
  }
}

void PeerKeeper::check(const Peer& peer, const std::stop_token& stop) {
  std::optional<std::string> problem;
  try {
    std::vector<std::string> skills;
    if (peer.kind == PeerKind::inviter) {
      if (Clock::now() >= renew_at_) renew(peer, stop);
      const Json theirs = post_to_inviter(dialler_.access_to(peer.id), kPeerSkillsPath,
                                          offer_skills(services_.store, peer), kCheckTimeout, stop);
      skills = read_skills(Field(theirs));
    } else {
      skills = skills_on(fetch_peer_card([&] { return dialler_.access_to(peer.id); }, stop).card);
    }
    remember_skills(services_.store, peer, skills);
  } catch (const StoreError&) {
    throw;
  } catch (const http::Error& refusal) {
    if (refusal.code() == protocol::code::kWorkerRevoked) return accept_revocation();
    // The steady clock stands still while a machine sleeps.
    if (refusal.code() == protocol::code::kCertificateExpired) renew_at_ = Deadline::min();
    problem = refusal.code() == protocol::code::kCertificateLapsed
                  ? "our certificate has lapsed; remove the peer, and add it with a new invitation"
                  : refusal.what();
  } catch (const std::exception& error) {
    problem = printable(error.what());
  }
  if (stop.stop_requested()) return;

  std::unique_lock lock(mutex_);
  if (!problem) health_.last_seen_at = wall_now();
  const bool has_changed = std::exchange(health_.problem, problem) != problem;
  const PeerHealth health = health_;
  lock.unlock();
  if (has_changed) {
    if (problem) log::warn("the peer {} is offline: {}", peer.name, *problem);
    if (!problem) log::info("the peer {} is online", peer.name);
    refresh();
  }
  services_.store.share([&](Transaction& db) {
    if (load_peer_health(db, peer).problem != problem) EventBus::tell_others(db, events::PeersChanged{});
    save_peer_health(db, peer, health);
  });
}

void PeerKeeper::renew(const Peer& peer, const std::stop_token& stop) {
  const PeerAccess access = dialler_.access_to(peer);
  const protocol::Renew request{certs::make_request(access.outbound.identity.value().key_pem)};
  const Json json = post_to_inviter(access, protocol::Renew::kPath, request.to_json(), kCheckTimeout, stop);
  const auto reply = protocol::RenewReply::read(Field(json));
  // Both throw for what is no certificate, which must not replace one that works.
  certs::expiry(reply.certificate_pem);
  certs::expiry(reply.authorities_pem);
  services_.store.write([&](Transaction& db) {
    auto current = load_peer(db, peer.id);
    if (!current) return;
    current->certificate_pem = reply.certificate_pem;
    current->authorities_pem = reply.authorities_pem;
    update_peer(db, *current);
  });
  renew_at_ = Clock::now() + std::min<std::chrono::milliseconds>(reply.renew_in, 24h);
}

void PeerKeeper::accept_revocation() {
  services_.store.write([&](Transaction& db) {
    auto peer = load_peer(db, first_.id);
    if (!peer || !mark_peer_revoked(db, services_, *peer)) return;
    insert_audit_record(db, {"peer", peer->id.str(), peer->name, ""},
                        {"peer.revoke", peer->name, {peer->company}, "by the other side"}, wall_now());
  });
  log::warn("the peer {} has revoked this instance", first_.name);
  refresh();
}

}  // namespace trimus::coordinator
