#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shared/net/ip_address.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {

// One isolation, with one network, as doctor examines it.
struct Subject {
  // Decides which clauses apply, and the remedies.
  enum class Kind { host, native, container };
  enum class Network { none, gateway, unguarded };

  Adapter adapter;
  Kind kind;
  Isolation& isolation;
  Network network = Network::gateway;
  bool network_only = false;  // Another subject covers the other clauses.
  bool is_on_image = false;   // A native sandbox, with an image for its root.

  // How to start the probe in it.
  std::string program;
  std::vector<Mount> mounts;
  std::optional<ContainerSpec> container;

  ResourceLimits defaults;                             // The host's, which it must be able to enforce.
  std::vector<std::filesystem::path> read_only_paths;  // What the host's owner has let in.
  bool seccomp_waived = false;                         // By the host's owner, for containers.
  IpRange synthetic_range;                             // Where the gateway's answers lie.
  std::optional<IpRange> bridge_subnet;                // Of the egress network, for a container on it.
  std::optional<IpAddress> bridge_resolver;  // If the host's owner chose it, perhaps outside that subnet.
  // What the image sets, whatever the host has. Asked once a run has started.
  std::function<Environment()> image_variables = [] { return Environment(); };

  bool is_on_bridge(const IpAddress& address) const {
    return bridge_subnet && bridge_subnet->contains(address);
  }
};

}  // namespace trimus::worker
