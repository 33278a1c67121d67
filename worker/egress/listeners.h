#pragma once

#include <functional>
#include <string_view>

#include "shared/net/ip_address.h"
#include "worker/egress/gateway_loop.h"

// Each takes a socket that serve_on has prepared, and handles a bounded batch at a time, so that a flood on
// one socket leaves the others their turn. A handler must not destroy its listener.
namespace trimus::worker {

class StreamListener {
 public:
  using Handler = std::function<void(UniqueFd connection, const SocketAddress& source)>;
  StreamListener(GatewayLoop& loop, UniqueFd socket, Handler handler);

  int fd() const { return socket_.get(); }
  // Handles what has arrived, without waiting for the loop to notice it. True if there may be more.
  bool accept_batch();

 private:
  void wait();

  AsyncFd socket_;
  Timer pause_;
  Handler handler_;
};

class DatagramListener {
 public:
  using Handler = std::function<void(std::string_view bytes, const SocketAddress& source)>;
  DatagramListener(GatewayLoop& loop, UniqueFd socket, Handler handler);

  int fd() const { return socket_.get(); }
  // Handles what has arrived, without waiting for the loop to notice it. True if there may be more.
  bool receive_batch();
  // Sends to `source`, for as long as this listener lives. A reply that cannot be sent is lost, as any
  // datagram may be.
  std::function<void(std::string_view)> replier_to(const SocketAddress& source) const;

 private:
  GatewayLoop& loop_;
  AsyncFd socket_;
  Handler handler_;
};

}  // namespace trimus::worker
