#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "shared/os/io.h"
#include "worker/egress/egress.h"
#include "worker/isolation/container/egress_layout.h"

struct nft_ctx;

namespace trimus::worker {

// Each starts a complaint of a Firewall that cannot claim its network.
inline constexpr const char* kNetworkIsOwned = "another worker on this host owns the network";
inline constexpr const char* kNeedsNetAdmin = "the egress network needs CAP_NET_ADMIN";

// The nftables tables of one egress network. Each of two sets confines the containers without the other:
// - BRIDGE-live belongs to this process. Nobody else can change it, not even by flushing the ruleset, and it
//   goes when the process does.
// - BRIDGE outlasts a killed worker, as its containers do. It is put back if it changes or vanishes.
// Any thread may call it. Errors are std::runtime_error, with the cause and the remedy.
class Firewall {
 public:
  // Claims the network's name on this host, and changes no traffic yet.
  explicit Firewall(EgressLayout layout);
  ~Firewall();

  // Call it once.
  void raise(const BridgeService& service);
  // After raise. Repairs the tables if need be.
  void ensure();
  // For when no container is left. Without it, the lasting tables stay.
  void remove_lasting_tables();

 private:
  // These three need the mutex.
  std::string run(const std::string& commands);
  std::string list_lasting_tables();
  void write_lasting_tables();
  void watch();

  const EgressLayout layout_;
  UniqueFd changes_;
  std::mutex mutex_;
  std::unique_ptr<nft_ctx, void (*)(nft_ctx*)> context_;
  std::string lasting_tables_;  // As they were listed when new. Empty while there should be none.
  EventFd stop_;
  std::jthread watcher_;
};

}  // namespace trimus::worker
