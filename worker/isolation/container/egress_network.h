#pragma once

#include <memory>
#include <string>

#include "shared/model/ids.h"
#include "worker/egress/egress.h"
#include "worker/isolation/container/engine.h"
#include "worker/settings/docker_config.h"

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
  EgressNetwork(const Engine& engine, Egress& egress, const WorkerId& worker, const DockerConfig& config);
  ~EgressNetwork();

  // Checks the protections again and repairs them, or throws as the constructor does.
  [[nodiscard]] Place admit(EgressClient client);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace trimus::worker
