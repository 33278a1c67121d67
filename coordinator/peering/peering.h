#pragma once

#include <map>

#include "coordinator/peering/peer_keeper.h"

namespace trimus::coordinator {

// Keeps what runs for each peer in step with the store. Any thread may call it, but not from inside a store's
// job.
class Peering {
 public:
  // `services` must outlive it, and is not used before start().
  Peering(const Services& services, PeerDialler dialler)
      : services_(services), dialler_(std::move(dialler)) {}

  // Finishes what an earlier process left. sync() must follow.
  void start();
  // As Dispatchers::set_duty. sync() must follow.
  void set_duty(const std::optional<CoordinatorId>& duty);
  // Follows every peer in the store, as after another coordinator has changed them.
  void sync();
  // After a peer was added, tagged, revoked or removed. On return, a revoked one has no run, poll or task
  // left.
  void refresh(const Peer& peer);
  PeerHealth health(const Peer& peer);
  // Nothing is started after it. The runs in progress are left to the next process.
  void detach();

  const PeerDialler& dialler() const { return dialler_; }

 private:
  using Keepers = std::map<WorkerId, std::shared_ptr<PeerKeeper>>;

  std::shared_ptr<PeerKeeper> find_keeper(const WorkerId& id);
  void add_keeper(const Peer& peer, const PeerHealth& health);

  const Services& services_;
  const PeerDialler dialler_;
  std::mutex mutex_;
  bool detached_ = false;
  std::optional<CoordinatorId> duty_;
  Keepers keepers_;
};

}  // namespace trimus::coordinator
