#pragma once

#include <vector>

#include "worker/egress/gateway_loop.h"
#include "worker/egress/upstream.h"

namespace trimus::worker {

// Asks recursive resolvers for a name exactly as it is, with no search domains or hosts file. Unlike
// getaddrinfo it holds no thread, so a slow name delays nobody else, and a lookup ends with the connection
// that needed it.
class DnsClient : public NameResolver {
 public:
  // With no servers, each lookup uses those that /etc/resolv.conf names at that moment.
  DnsClient(GatewayLoop& loop, std::vector<SocketAddress> servers)
      : loop_(loop), servers_(std::move(servers)) {}

  std::unique_ptr<Lookup> resolve(const Hostname& name, std::function<void(Resolution)> done) override;

 private:
  GatewayLoop& loop_;
  std::vector<SocketAddress> servers_;
};

}  // namespace trimus::worker
