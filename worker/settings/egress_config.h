#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "shared/model/ids.h"
#include "shared/net/hostname.h"
#include "shared/net/ip_address.h"
#include "shared/os/environment.h"
#include "shared/program/settings_table.h"

namespace trimus::worker {

// Where a run wants to go.
struct Destination {
  Hostname name;
  std::uint16_t port = 0;

  std::string str() const { return name.str() + ":" + std::to_string(port); }
  auto operator<=>(const Destination&) const = default;
};

// The `[egress]` table of worker.toml.
struct EgressConfig {
  std::vector<SocketAddress> resolvers;  // Empty means those of /etc/resolv.conf.
  std::vector<IpRange> private_ranges;
  IpRange synthetic_range = IpRange::parse("198.18.0.0/16");
  std::map<Destination, SocketAddress> hosts;
  std::map<CompanyId, std::map<Destination, SocketAddress>> company_hosts;  // From Egress::set_pins.
  std::vector<IpRange> bridge_subnets;  // Not a setting: Egress adds each that it serves.
  Environment proxy_variables;          // Nor is this: it comes from the worker's environment.

  // Each run has these to itself.
  std::size_t max_connections = 512;
  std::size_t connections_per_second = 1000;
  std::size_t lookups_per_second = 2000;
  std::size_t max_names = 16384;
  std::size_t max_listeners = 256;
  std::chrono::seconds handshake_timeout{60};

  static SettingsTable<EgressConfig> table();
};

}  // namespace trimus::worker
