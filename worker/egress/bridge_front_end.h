#pragma once

#include <map>

#include "worker/egress/listeners.h"
#include "worker/egress/run_gateway.h"

namespace trimus::worker {

// Serves many runs from one set of listeners, to which a firewall redirects their traffic. The source address
// says which run it is, and connection tracking what it dialled. Used on the event loop's thread only.
class BridgeFrontEnd {
 public:
  BridgeFrontEnd(GatewayLoop& loop, const BridgePlan& plan);

  BridgeService service(const EgressConfig& config) const;

  // Throws std::logic_error if a run has the address.
  RunGateway& add(const IpAddress& source, RunContext&& context);
  void remove(const IpAddress& source);

 private:
  // Null for an unknown source.
  RunGateway* run_at(const SocketAddress& source);
  void answer(std::string_view query, const SocketAddress& source);
  void serve_dns(UniqueFd connection, const SocketAddress& source);
  void serve(UniqueFd connection, const SocketAddress& source);
  void handle_what_is_queued();

  std::map<IpAddress, RunGateway> runs_;
  DatagramListener dns_datagrams_;
  StreamListener dns_streams_;
  StreamListener gateway_;
};

}  // namespace trimus::worker
