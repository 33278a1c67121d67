#include "worker/egress/run_context.h"

namespace trimus::worker {

bool RunContext::names_broker(const Hostname& name) const {
  return client.broker_port && name.str() == kBrokerHost;
}

std::optional<SocketAddress> RunContext::broker_at(const Destination& destination) const {
  if (!names_broker(destination.name) || destination.port != 80) return std::nullopt;
  return SocketAddress{IpAddress::parse("127.0.0.1"), *client.broker_port};
}

}  // namespace trimus::worker
