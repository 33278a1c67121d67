#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "shared/model/denial.h"
#include "shared/model/ids.h"
#include "shared/net/egress_rule.h"
#include "shared/os/unique_fd.h"
#include "worker/settings/egress_config.h"

namespace trimus::worker {

inline constexpr const char* kBrokerHost = "broker.trimus.internal";

// Where a native run's resolv.conf points. It is on the run's private loopback.
inline constexpr const char* kNativeResolverAddress = "127.0.0.53";

// Whose traffic this is.
struct EgressClient {
  CompanyId company;
  // Called on the event loop's thread, for every refusal. It must not block.
  std::function<void(const Denial&)> on_denial;
  // As Launch::broker_port.
  std::optional<std::uint16_t> broker_port;
};

// Makes an unbound IPv4 socket, SOCK_STREAM or SOCK_DGRAM, in a run's network namespace, where every address
// is routed to loopback. It may be called on the event loop's thread, so it returns or throws promptly.
// SOCK_RAW asks for one with IPPROTO_TCP. If that gives another kind, dials to closed ports go unrecorded.
using SocketFactory = std::function<UniqueFd(int type)>;

// One run's service. When the destructor returns, its sockets and connections are closed and its callbacks
// will not be called again.
class EgressSession {
 public:
  explicit EgressSession(std::function<void()> end) : end_(std::move(end)) {}
  EgressSession(const EgressSession&) = delete;
  EgressSession& operator=(const EgressSession&) = delete;
  ~EgressSession() { end_(); }

 private:
  std::function<void()> end_;
};

// Where to serve a bridge that many runs share. A port of 0 means any.
struct BridgePlan {
  IpRange subnet;           // No run may dial it by name, since it leads to this host and its containers.
  IpRange synthetic_range;  // Within the subnet.
  SocketAddress resolver;
  SocketAddress gateway;
};

// Where a firewall must redirect the bridge's traffic, and what one run may send there in a second.
struct BridgeService {
  SocketAddress dns_datagrams;
  SocketAddress dns_streams;
  SocketAddress gateway;
  std::size_t lookups_per_second = 0;
  std::size_t connections_per_second = 0;
};

// The listeners of one bridge. Any thread may call it, and it must outlive its sessions.
class EgressBridge {
 public:
  virtual ~EgressBridge() = default;
  virtual const BridgeService& service() const = 0;
  // Serves what comes from `source`, which the caller must keep from being forged or shared.
  [[nodiscard]] virtual std::unique_ptr<EgressSession> attach(EgressClient client,
                                                              const IpAddress& source) = 0;
};

// The resolver and the only gateway of every confined run on this worker. It owns one event loop thread. Any
// thread may call it, and it must outlive its sessions.
class Egress {
 public:
  explicit Egress(EgressConfig config);
  ~Egress();

  // In force when it returns, for running sessions too. A company starts with no rules.
  void set_rules(const CompanyId& company, RuleSet rules);

  // Like `[egress.hosts]`, but no other company's run can use them. In force when it returns.
  void set_pins(const CompanyId& company, std::map<Destination, SocketAddress> pins);

  // Serves a network namespace that belongs to one run. It is listening when this returns.
  [[nodiscard]] std::unique_ptr<EgressSession> attach(EgressClient client, SocketFactory make_socket);

  // It is listening when this returns, and must not outlive this. Throws std::system_error.
  [[nodiscard]] std::unique_ptr<EgressBridge> open_bridge(const BridgePlan& plan);

 private:
  struct State;
  class Bridge;
  std::unique_ptr<State> state_;
};

}  // namespace trimus::worker
