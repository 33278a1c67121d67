#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "worker/egress/gateway_loop.h"

namespace trimus::worker {

// The status of a reply that starts with these bytes. Nothing unless it starts as HTTP/1 does.
std::optional<int> http_status_of(std::string_view reply);

// Asks a proxy for a tunnel. Closing the socket abandons the attempt.
class ProxyTunnel {
 public:
  struct Answer {
    int status = 0;    // 0 if there was none.
    std::string rest;  // What followed the head.
  };

  // `socket` is connected to the proxy, and must not outlive this. `done` is called later, once.
  ProxyTunnel(GatewayLoop& loop, AsyncFd& socket, std::string request, std::function<void(Answer)> done);

 private:
  void step();
  // Nothing while more is to come.
  std::optional<Answer> exchange();

  GatewayLoop& loop_;
  AsyncFd& socket_;
  std::string unsent_;
  std::string received_;
  std::function<void(Answer)> done_;
};

}  // namespace trimus::worker
