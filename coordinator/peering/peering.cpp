#include "coordinator/peering/peering.h"

#include "coordinator/offhost/dispatchers.h"
#include "coordinator/peering/peer_revocation.h"

namespace trimus::coordinator {
namespace {

constexpr std::chrono::seconds kFirstHelloPatience{10};

}  // namespace

void Peering::start() {
  for (const Peer& peer : services_.store.read(list_all_peers)) {
    // A crash may have cut its revocation short, or a restore have repeated it.
    if (peer.revoked_at) cancel_tasks_from(services_, peer);
  }
}

void Peering::set_duty(const std::optional<CoordinatorId>& duty) {
  std::unique_lock lock(mutex_);
  if (std::exchange(duty_, duty) == duty) return;
  const Keepers former = std::exchange(keepers_, {});
  lock.unlock();
  for (const auto& [id, keeper] : former) keeper->detach();
}

void Peering::sync() {
  std::unique_lock lock(mutex_);
  const Keepers keepers = keepers_;
  lock.unlock();
  for (const auto& [id, keeper] : keepers) {
    if (keeper->refresh()) continue;
    const std::lock_guard erasing(mutex_);
    keepers_.erase(id);
  }
  // One that went while the duty changed hands has no keeper to see to it.
  std::set<WorkerId> gone = services_.dispatchers.peers();
  for (const Peer& peer : services_.store.read(list_all_peers)) {
    if (peer.revoked_at) continue;
    gone.erase(peer.id);
    add_keeper(peer, services_.store.read([&](Snapshot& db) { return load_peer_health(db, peer); }));
  }
  for (const WorkerId& id : gone) services_.dispatchers.remove_peer(id);
}

void Peering::add_keeper(const Peer& peer, const PeerHealth& health) {
  if (peer.kind == PeerKind::joiner || peer.is_joining()) return;
  const std::lock_guard lock(mutex_);
  if (detached_ || keepers_.contains(peer.id)) return;
  keepers_.emplace(peer.id, std::make_shared<PeerKeeper>(services_, dialler_, peer, health, duty_));
}

std::shared_ptr<PeerKeeper> Peering::find_keeper(const WorkerId& id) {
  const std::lock_guard lock(mutex_);
  const auto found = keepers_.find(id);
  return found == keepers_.end() ? nullptr : found->second;
}

void Peering::refresh(const Peer& peer) {
  const auto current = services_.store.read([&](Snapshot& db) { return load_peer(db, peer.id); });
  const std::shared_ptr<PeerKeeper> keeper = find_keeper(peer.id);
  if (keeper) keeper->refresh();
  // A new one has just answered, or it would not have been added.
  if (current && !current->revoked_at) return add_keeper(*current, {.last_seen_at = wall_now()});
  if (!keeper) cancel_tasks_from(services_, peer);
  const std::lock_guard lock(mutex_);
  keepers_.erase(peer.id);
}

PeerHealth Peering::health(const Peer& peer) {
  if (peer.kind != PeerKind::joiner) {
    const std::shared_ptr<PeerKeeper> keeper = find_keeper(peer.id);
    return keeper ? keeper->health() : PeerHealth{};
  }
  const Scheduler::Presence presence = services_.scheduler.presence(peer.id, Clock::now());
  PeerHealth health{.last_seen_at = presence.last_seen_at.value_or(peer.created_at)};
  // Its first hello follows its join by a moment.
  const bool has_just_joined = !presence.last_seen_at && wall_now() < peer.created_at + kFirstHelloPatience;
  if (!presence.online && !has_just_joined && !peer.revoked_at) health.problem = "it is not connected";
  return health;
}

void Peering::detach() {
  const std::lock_guard lock(mutex_);
  detached_ = true;
  for (const auto& [id, keeper] : keepers_) keeper->detach();
}

}  // namespace trimus::coordinator
