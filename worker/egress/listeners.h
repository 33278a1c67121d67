#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "shared/net/ip_address.h"
#include "worker/egress/event_loop.h"

// Each takes a socket that serve_on has prepared, and handles a bounded batch at a time, so that a flood on
// one socket leaves the others their turn. A handler must not destroy its listener.
namespace trimus::worker {

class StreamListener {
 public:
  using Handler = std::function<void(UniqueFd connection, const SocketAddress& source)>;
  StreamListener(EventLoop& loop, UniqueFd socket, Handler handler);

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
  // Returns the reply, if there is to be one.
  using Handler =
      std::function<std::optional<std::string>(std::string_view bytes, const SocketAddress& source)>;
  DatagramListener(EventLoop& loop, UniqueFd socket, Handler handler);

  int fd() const { return socket_.get(); }
  // Handles what has arrived, without waiting for the loop to notice it. True if there may be more.
  bool receive_batch();

 private:
  EventLoop& loop_;
  AsyncFd socket_;
  Handler handler_;
};

}  // namespace trimus::worker
