#include "worker/egress/namespace_front_end.h"

#include <sys/socket.h>

#include "shared/log/log.h"
#include "shared/net/address_class.h"
#include "worker/egress/refused_dials.h"
#include "worker/egress/sockets.h"

namespace trimus::worker {
namespace {

constexpr std::uint16_t kDnsPort = 53;
// On every address, so that a dial to a raw one gets an answer that says why it was refused.
constexpr SocketAddress kAnyHttp{.port = 80};
constexpr SocketAddress kAnyHttps{.port = 443};
constexpr std::size_t kWebListeners = 2;
// Room for a burst of some thousand queries that comes faster than the loop takes them.
constexpr int kQueryQueueBytes = 4 << 20;

}  // namespace

NamespaceSockets NamespaceSockets::open(const SocketFactory& make_socket) {
  const auto serving = [&](int type, const SocketAddress& address) {
    UniqueFd socket = make_socket(type);
    serve_on(socket.get(), address);
    return socket;
  };
  const SocketAddress resolver{IpAddress::parse(kNativeResolverAddress), kDnsPort};
  return {.dns_datagrams = serving(SOCK_DGRAM, resolver),
          .dns_streams = serving(SOCK_STREAM, resolver),
          .http = serving(SOCK_STREAM, kAnyHttp),
          .https = serving(SOCK_STREAM, kAnyHttps),
          .refused_dials = watch_refused_dials(make_socket(SOCK_RAW))};
}

NamespaceFrontEnd::NamespaceFrontEnd(RunContext context, NamespaceSockets sockets, SocketFactory make_socket)
    : gateway_(std::move(context)),
      make_socket_(std::move(make_socket)),
      dns_datagrams_(gateway_.context().facilities.loop, std::move(sockets.dns_datagrams),
                     [this](std::string_view query, const SocketAddress& source) {
                       gateway_.answer(query, dns_datagrams_.replier_to(source));
                     }),
      dns_streams_(
          gateway_.context().facilities.loop, std::move(sockets.dns_streams),
          [this](UniqueFd connection, const SocketAddress&) { gateway_.serve_dns(std::move(connection)); }) {
  size_receive_queue(dns_datagrams_.fd(), kQueryQueueBytes);
  listen(kAnyHttp, std::move(sockets.http));
  listen(kAnyHttps, std::move(sockets.https));
  if (sockets.refused_dials) watch(std::move(sockets.refused_dials));
  gateway_.context().on_name = [this](const Hostname& name, const IpAddress& address) {
    open_ports(name, address);
  };
}

void NamespaceFrontEnd::listen(const SocketAddress& address, UniqueFd socket) {
  listeners_.try_emplace(address, gateway_.context().facilities.loop, std::move(socket),
                         [this](UniqueFd connection, const SocketAddress&) {
                           const SocketAddress dialled = local_address(connection.get());
                           if (is_loopback(dialled.address)) return reset_on_close(connection.get());
                           gateway_.serve(std::move(connection), dialled);
                         });
}

void NamespaceFrontEnd::watch(UniqueFd refused_dials) {
  const auto note = [this](std::string_view packet, const SocketAddress&) {
    const std::optional<SocketAddress> dialled = refused_dial_in(packet);
    // Loopback is the run's own business, and not an attempt to get out.
    if (dialled && !is_loopback(dialled->address)) gateway_.note_dial(*dialled);
  };
  refused_dials_.emplace(gateway_.context().facilities.loop, std::move(refused_dials), note);
}

void NamespaceFrontEnd::record_last_dials() {
  listeners_.at(kAnyHttp).accept_batch();
  listeners_.at(kAnyHttps).accept_batch();
  if (refused_dials_) refused_dials_->receive_batch();
}

// Other ports are opened on the name's own address only, which leaves them free on the run's loopback.
void NamespaceFrontEnd::open_ports(const Hostname& name, const IpAddress& address) {
  RunContext& run = gateway_.context();
  for (const std::uint16_t port : run.rules->ports_for(name)) {
    if (is_web_port(port) || listeners_.contains({address, port})) continue;
    if (listeners_.size() - kWebListeners >= run.facilities.config.max_listeners)
      return run.deny({name.str(), port, denial_reason::kRateLimited});
    try {
      if (!unbound_) unbound_ = make_socket_(SOCK_STREAM);
      serve_on(unbound_.get(), {address, port});
      listen({address, port}, std::move(unbound_));
    } catch (const std::exception& error) {
      if (run.log_lines.admit(Clock::now()))
        log::warn("egress: a run cannot reach {}:{}: {}", name.str(), port, error.what());
    }
  }
}

}  // namespace trimus::worker
