#pragma once

#include "shared/http/connection.h"
#include "shared/http/socket.h"

namespace trimus::http {

// The socket and the clock of one call that a Connection makes. Each method throws Unreachable.
class ClientCall {
 public:
  // `socket` may be null, until dial() is called.
  ClientCall(const OutboundRequest& request, const ConnectionOptions& options,
             std::unique_ptr<Socket> socket);

  // Resolves the name, tries in turn those of its addresses that are allowed, and shakes hands.
  void dial();
  // Stops early if the server does, since it may have answered all the same. False if so.
  bool send_request(std::string head);
  // Reads up to the end of the final head, past any such as `103 Early Hints`, and gives its status.
  std::string_view await_head();
  // The reply, from the start of that head. 0 at the end of input.
  std::size_t read(char* data, std::size_t size);
  bool has_unread_input() const { return position_ < input_.size(); }
  std::unique_ptr<Socket> release() { return std::move(socket_); }

  // `what` follows the server's name. `cause` stands alone, and is by default "it" and `what`.
  [[noreturn]] void fail(Unreachable::Kind kind, const std::string& what, std::string cause = {}) const;
  // For a request that the proxy has not passed on.
  [[noreturn]] void fail_at_proxy(const Proxy& proxy, const std::string& cause);

 private:
  std::vector<IpAddress> resolve(const std::string& host) const;
  void connect(const Endpoint& server);
  // 0, or errno.
  int connect(const SocketAddress& address);
  void reach_proxy(const Proxy& proxy);
  void open_tunnel(const Proxy& proxy);
  void start_tls();
  void fail_if_rejected();
  bool send(std::string_view bytes);
  // Appends what has arrived to the input. False at its end.
  bool receive();

  void check_time() const;
  // When the next wait for the server ends.
  Deadline patience() const;
  // Gives the result of a Socket's call back, unless its wait ended.
  ssize_t in_time(ssize_t result) const;

  const OutboundRequest& request_;
  const ConnectionOptions& options_;
  const Deadline deadline_;
  Deadline handshake_deadline_ = Deadline::max();
  std::unique_ptr<Socket> socket_;
  std::string input_;
  std::size_t position_ = 0;
  Unreachable::Sent sent_ = Unreachable::Sent::nothing;
  bool has_heard_ = false;
};

}  // namespace trimus::http
