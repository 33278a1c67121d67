#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "coordinator/http/call.h"
#include "coordinator/offhost/dispatcher.h"
#include "coordinator/peering/peer_dialler.h"

namespace trimus::coordinator {

// All that runs for one peer that we dial: its dispatchers, and a thread that checks on it and renews our
// certificate. Without the duty to dispatch it dials nothing, and follows what another coordinator finds. Any
// thread may call it, but not from inside a store's job.
class PeerKeeper {
 public:
  PeerKeeper(const Services& services, PeerDialler dialler, const Peer& peer, PeerHealth health,
             std::optional<CoordinatorId> duty);

  // Follows the store: takes new tags, or ends the work of a peer that is revoked or gone, and then returns
  // false.
  bool refresh();
  PeerHealth health();
  // Begins what the destructor does, without waiting: leaves the runs in progress to the next process.
  void detach();

 private:
  void keep(const std::stop_token& stop);
  void check(const Peer& peer, const std::stop_token& stop);
  void renew(const Peer& peer, const std::stop_token& stop);
  void accept_revocation();
  void check_soon();

  const Services& services_;
  const PeerDialler dialler_;
  const Peer first_;  // As it was at the start.
  const std::optional<CoordinatorId> duty_;
  Deadline renew_at_ = Deadline::min();  // The thread's alone.

  std::mutex mutex_;
  std::condition_variable_any prompted_;
  bool is_prompted_ = false;
  PeerHealth health_;

  std::mutex dispatch_mutex_;  // Held while dispatchers end, so their threads never take it.
  std::unique_ptr<Dispatcher> claimer_;

  std::jthread thread_;
};

}  // namespace trimus::coordinator
