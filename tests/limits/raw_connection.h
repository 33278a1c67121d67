#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shared/http/socket.h"

namespace trimus::test {

struct RawReply {
  int status = 0;  // 0 if the connection ended without one.
  std::string body;
};

// A connection to a port of 127.0.0.1 that sends exactly the bytes that it is given.
class RawConnection {
 public:
  explicit RawConnection(std::uint16_t port);

  // Shakes hands, verifying nothing. Until then it is plain TCP.
  void start_tls();

  // As much as there is room for at once. Nothing once the other side has closed.
  std::optional<std::size_t> send_some(std::string_view bytes);
  // Stops early if a reply begins or the other side closes, and then returns false.
  bool send(std::string_view bytes);

  // Whether a reply has begun, or the other side has closed.
  bool has_answer() const;
  RawReply await_reply();
  int fd() const { return socket_.fd(); }

 private:
  bool receive(std::string& text);

  http::Socket socket_;
};

}  // namespace trimus::test
