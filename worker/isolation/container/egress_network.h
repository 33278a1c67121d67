#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "shared/model/ids.h"
#include "worker/egress/egress.h"
#include "worker/isolation/container/engine.h"
#include "worker/isolation/container/firewall.h"

namespace trimus::worker {

// The Docker network on which this worker is the only resolver and the only way out. Any thread may call it.
class EgressNetwork {
 public:
  // One container's place on the network. Keep it until the container is gone: destroying it closes the run's
  // connections, and frees the address.
  struct Place {
    std::string network;  // The id, since the name could have passed to another network.
    IpAddress address;
    IpAddress resolver;
    std::unique_ptr<EgressSession> session;
  };

  // Makes or repairs the network and its firewall. Remove the worker's leftover containers first. Throws
  // std::runtime_error with the cause and the remedy. `engine` and `egress` must outlive it.
  EgressNetwork(const Engine& engine, Egress& egress, WorkerId worker, const DockerConfig& config);
  ~EgressNetwork();

  // Checks the protections again and repairs them, or throws as the constructor does.
  [[nodiscard]] Place admit(EgressClient client);

 private:
  std::optional<Json> find_network() const;
  Json ensure_network() const;
  bool remove_if_unfit(const Json& network) const;
  Json create_network() const;
  [[noreturn]] void refuse_subnet(std::string_view cause) const;
  [[noreturn]] void refuse_other_namespace() const;
  std::unique_ptr<EgressBridge> open_listeners(Egress& egress) const;
  void remove_all() noexcept;

  const Engine& engine_;
  const WorkerId worker_;
  const EgressLayout layout_;
  Firewall firewall_{layout_};
  std::unique_ptr<EgressBridge> bridge_;
  std::mutex mutex_;  // Also lets one thread at a time repair the network.
  AddressPool pool_{layout_};
};

}  // namespace trimus::worker
