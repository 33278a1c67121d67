#include "worker/egress/bridge_front_end.h"

#include <netinet/in.h>
#include <sys/socket.h>
// After glibc's headers, or it defines their types again.
#include <linux/netfilter_ipv4.h>

#include <functional>
#include <stdexcept>

#include "worker/egress/sockets.h"

namespace trimus::worker {
namespace {

// All runs share this queue, so it has room for several bursts at once.
constexpr int kQueuedQueryBytes = 16 << 20;
// More than the queues hold, and yet a bound while a neighbour keeps them full.
constexpr int kBatchesInAQueue = 4096;

// Nothing if the kernel does not track the connection.
std::optional<SocketAddress> original_destination(int connection) {
  sockaddr_in native{};
  socklen_t size = sizeof native;
  if (::getsockopt(connection, SOL_IP, SO_ORIGINAL_DST, &native, &size) < 0) return std::nullopt;
  return SocketAddress::from_native(reinterpret_cast<const sockaddr&>(native));
}

}  // namespace

BridgeFrontEnd::BridgeFrontEnd(GatewayLoop& loop, const BridgePlan& plan)
    : dns_datagrams_(loop, serving_socket(SOCK_DGRAM, plan.resolver),
                     std::bind_front(&BridgeFrontEnd::answer, this)),
      dns_streams_(loop, serving_socket(SOCK_STREAM, plan.resolver),
                   std::bind_front(&BridgeFrontEnd::serve_dns, this)),
      gateway_(loop, serving_socket(SOCK_STREAM, plan.gateway),
               std::bind_front(&BridgeFrontEnd::serve, this)) {
  size_receive_queue(dns_datagrams_.fd(), kQueuedQueryBytes);
}

BridgeService BridgeFrontEnd::service(const EgressConfig& config) const {
  return {.dns_datagrams = local_address(dns_datagrams_.fd()),
          .dns_streams = local_address(dns_streams_.fd()),
          .gateway = local_address(gateway_.fd()),
          .lookups_per_second = config.lookups_per_second,
          .connections_per_second = config.connections_per_second};
}

RunGateway& BridgeFrontEnd::add(const IpAddress& source, RunContext&& context) {
  // What an earlier holder of the address left in the queues must not pass for this run's.
  handle_what_is_queued();
  context.container_address = source;
  const auto [run, is_new] = runs_.try_emplace(source, std::move(context));
  if (!is_new) throw std::logic_error("two runs were given the address " + source.str());
  return run->second;
}

void BridgeFrontEnd::remove(const IpAddress& source) {
  // A run can end before the loop has seen its last dials, which may be denials.
  handle_what_is_queued();
  runs_.erase(source);
}

void BridgeFrontEnd::handle_what_is_queued() {
  for (int batch = 0; batch < kBatchesInAQueue; ++batch) {
    const bool more_queries = dns_datagrams_.receive_batch();
    const bool more_streams = dns_streams_.accept_batch();
    if (!gateway_.accept_batch() && !more_streams && !more_queries) return;
  }
}

RunGateway* BridgeFrontEnd::run_at(const SocketAddress& source) {
  const auto run = runs_.find(source.address);
  return run == runs_.end() ? nullptr : &run->second;
}

void BridgeFrontEnd::answer(std::string_view query, const SocketAddress& source) {
  RunGateway* run = run_at(source);
  if (run != nullptr) run->answer(query, dns_datagrams_.replier_to(source));
}

void BridgeFrontEnd::serve_dns(UniqueFd connection, const SocketAddress& source) {
  RunGateway* run = run_at(source);
  if (run == nullptr) return reset_on_close(connection.get());
  run->serve_dns(std::move(connection));
}

void BridgeFrontEnd::serve(UniqueFd connection, const SocketAddress& source) {
  RunGateway* run = run_at(source);
  const std::optional<SocketAddress> dialled = original_destination(connection.get());
  if (run == nullptr || !dialled) return reset_on_close(connection.get());
  run->serve(std::move(connection), *dialled);
}

}  // namespace trimus::worker
