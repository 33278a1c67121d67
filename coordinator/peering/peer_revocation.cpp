#include "coordinator/peering/peer_revocation.h"

namespace trimus::coordinator {

bool mark_peer_revoked(Transaction& db, const Services& services, Peer& peer) {
  if (peer.revoked_at) return false;
  peer.revoked_at = wall_now();
  update_peer(db, peer);
  EventBus::tell_others(db, events::PeersChanged{});
  if (peer.kind == PeerKind::joiner) services.lifecycle.revoke_worker(db, peer.id, Clock::now());
  return true;
}

void forget_peer(Transaction& db, const Services& services, Peer peer) {
  mark_peer_revoked(db, services, peer);
  if (peer.kind == PeerKind::joiner) {
    services.lifecycle.end_stranded_replies(db, peer.id, Clock::now());
    delete_worker(db, peer.id);
    services.event_bus.publish(db, events::HostRemoved{peer.id});
  }
  delete_peer(db, peer);
}

void cancel_tasks_from(const Services& services, const Peer& peer) {
  const auto list = [&](Snapshot& db) {
    return list_unfinished_tasks(db, peer.company, TokenId::parse(peer.id.str()));
  };
  for (const TaskId& task : services.store.read(list)) services.lifecycle.cancel(peer.company, task);
}

}  // namespace trimus::coordinator
