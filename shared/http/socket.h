#pragma once

#include <span>
#include <string_view>

#include "shared/crypto/openssl.h"
#include "shared/os/unique_fd.h"
#include "shared/time/clock.h"

namespace trimus::http {

// Either end of a non-blocking connection, with or without TLS. Each wait ends at its deadline, or once
// `stop_fd` is readable, which cpp-httplib's own sockets cannot promise. One thread at a time may call it.
class Socket {
 public:
  // In place of a number of bytes.
  static constexpr ssize_t kFailed = -1;
  static constexpr ssize_t kWaitEnded = -2;

  explicit Socket(int borrowed, int stop_fd = -1) : fd_(borrowed), stop_fd_(stop_fd) {}
  explicit Socket(UniqueFd owned, int stop_fd = -1)
      : fd_(owned.get()), stop_fd_(stop_fd), owned_(std::move(owned)) {}

  int fd() const { return fd_; }
  // Null without TLS.
  SSL* session() const { return session_.get(); }
  // Whether TLS holds input that poll(2) cannot see.
  bool has_pending() const { return session_ && ::SSL_has_pending(session()) == 1; }
  bool wait_for(short events, Deadline deadline) const;

  // All that follows goes through TLS, on the side that the context is for. The handshake must come next.
  SSL* start_tls(SSL_CTX* context);
  // Positive on success.
  ssize_t handshake(Deadline deadline);

  // 0 at the end of input.
  ssize_t receive(std::span<char> buffer, Deadline deadline);
  ssize_t send_some(std::string_view bytes, Deadline deadline);
  bool send_all(std::string_view bytes, Deadline deadline);

  // Ends the connection so that the peer gets what was sent: closing a socket with unread input would reset
  // it, and the peer would lose the refusal that explains why its input was not read.
  void close_gently();

 private:
  // The result of a call to the system or to OpenSSL, repeated for as long as it would block.
  template <class Operation>
  ssize_t complete(Operation operation, short events, Deadline deadline);
  // While more records of one write are to come, TCP sends only full segments, which are far fewer.
  void set_corked(bool corked);

  int fd_;
  int stop_fd_;
  UniqueFd owned_;
  openssl::Owned<SSL> session_;
  bool is_corked_ = false;
};

}  // namespace trimus::http
