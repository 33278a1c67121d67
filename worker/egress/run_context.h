#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "shared/http/host_lookup.h"
#include "worker/egress/egress.h"
#include "worker/egress/gateway_loop.h"
#include "worker/egress/name_table.h"
#include "worker/egress/rate_limit.h"
#include "worker/egress/upstream.h"

namespace trimus::worker {

// What all runs share. Its owner outlives them.
struct EgressFacilities {
  GatewayLoop& loop;
  const EgressConfig& config;
  NameResolver& resolver;
  Dialler& dialler;
};

// What one run's lookups and connections share. Used on the event loop's thread only.
struct RunContext {
  struct KnownAddresses {
    std::vector<IpAddress> addresses;
    Deadline expires;
  };
  struct ProxyHost {
    http::HostLookup lookup;
    Deadline expires;
  };

  EgressFacilities facilities;
  EgressClient client;
  std::shared_ptr<const RuleSet> rules;
  // Told of each allowed name before the run learns its address, and again when the rules change.
  std::function<void(const Hostname&, const IpAddress&)> on_name;
  std::optional<IpAddress> container_address;  // Of a run on a bridge.

  NameTable names{facilities.config.synthetic_range, facilities.config.max_names};
  // Not shared between runs, so that one cannot tell what another has looked up.
  std::map<Hostname, KnownAddresses> resolved;
  std::map<std::string, ProxyHost> proxy_hosts;
  // The names to whose port 80 the proxy has refused a tunnel. It is asked to forward their requests instead.
  std::set<Hostname> forwarded;
  RateLimit lookups{facilities.config.lookups_per_second};
  RateLimit connections{facilities.config.connections_per_second};
  // A run must not be able to fill the worker's log.
  RateLimit log_lines{2};

  // A run's own broker comes before every rule and pin.
  bool names_broker(const Hostname& name) const { return client.broker_port && name.str() == kBrokerHost; }
  std::optional<SocketAddress> broker_at(const Destination& destination) const {
    if (!names_broker(destination.name) || destination.port != 80) return std::nullopt;
    return SocketAddress{IpAddress::parse("127.0.0.1"), *client.broker_port};
  }

  void deny(const Denial& denial) const {
    if (client.on_denial) client.on_denial(denial);
  }
};

}  // namespace trimus::worker
