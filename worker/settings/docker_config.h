#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/model/container_spec.h"
#include "shared/net/ip_address.h"
#include "shared/program/settings_table.h"

namespace trimus::worker {

// The `[docker]` table of worker.toml, with the variables that concern containers.
struct DockerConfig {
  std::vector<std::string> images;  // Patterns. With none, the docker adapter is off.
  std::set<std::string> networks{kNoNetwork, kEgressNetwork};
  std::vector<std::string> security_options;  // TRIMUS_DOCKER_SECURITY_OPTS.

  std::string egress_network = kEgressNetwork;  // What the engine calls this worker's.
  // The lower half holds the synthetic addresses, and the upper half the containers.
  IpRange egress_subnet = IpRange::parse("198.18.0.0/15");
  std::optional<SocketAddress> dns_listen;  // TRIMUS_EGRESS_DNS_ADDR.
  std::optional<IpAddress> dns_default;     // TRIMUS_EGRESS_DNS_DEFAULT.

  static SettingsTable<DockerConfig> table();
};

}  // namespace trimus::worker
