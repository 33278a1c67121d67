#pragma once

#include <functional>
#include <string>
#include <variant>

#include "shared/http/proxy.h"
#include "worker/egress/proxy_tunnel.h"
#include "worker/egress/run_context.h"

namespace trimus::worker {

// Gets one connection to a destination that the rules allow: to its pin if it has one, through the proxy if
// one applies, and otherwise to the first of its addresses that passes the guards and answers. Destroying it
// abandons the attempt.
class Connector {
 public:
  struct Connected {
    UniqueFd socket;
    bool is_private = false;               // Only a rule that allows private addresses keeps it open.
    std::string early_bytes;               // What the server has said already.
    std::optional<http::Proxy> forwarder;  // The socket leads to this proxy itself, which wants requests.
  };
  struct Unreachable {
    std::string cause;
  };
  using Result = std::variant<Connected, Denial, Unreachable>;

  // `done` is called later, once, and may destroy this.
  Connector(RunContext& run, Destination destination, std::function<void(Result)> done);

  // Whether the address being dialled is a private one.
  bool dials_private() const { return is_private_; }

 private:
  void find_addresses();
  void on_resolved(Resolution found);
  void use_addresses();
  void dial_next();
  bool passes_guards(const IpAddress& address);
  void dial(const SocketAddress& address);
  void on_answer();

  bool may_ask_proxy();
  void find_proxy(const std::string& host);
  void on_proxy_reached(const http::Proxy& proxy);
  void on_tunnel_answer(ProxyTunnel::Answer answer);
  void fail(const std::string& cause);
  void finish(Result result);

  RunContext& run_;
  Destination destination_;
  std::function<void(Result)> done_;
  Timer timer_;
  std::unique_ptr<NameResolver::Lookup> lookup_;
  std::optional<http::Proxy> proxy_;
  std::vector<IpAddress> untried_;  // The destination's, and behind a proxy then the proxy's.
  IpAddress dialled_;
  std::optional<ProxyTunnel> tunnel_;
  AsyncFd socket_;
  AsyncFd proxy_lookup_;
  bool is_private_ = false;
  std::optional<std::string> refusal_;  // Why an address was not dialled.
  std::optional<std::string> failure_;  // Why a dial failed.
  std::optional<Result> result_;
};

}  // namespace trimus::worker
