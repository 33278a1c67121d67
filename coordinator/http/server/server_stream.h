#pragma once

#include <httplib.h>

#include <array>
#include <optional>
#include <string>

#include "coordinator/http/server/head_meter.h"
#include "coordinator/http/server/server.h"
#include "shared/crypto/openssl.h"
#include "shared/time/clock.h"

namespace trimus::http {

// The server's side of one connection, with or without TLS. The library's own has a timeout for each read,
// which a peer that dribbles bytes never meets; this one has a deadline for the whole of what is being read.
class ServerStream final : public httplib::Stream {
 public:
  // With no context it speaks no TLS, which is for loopback.
  ServerStream(SSL_CTX* context, int socket);
  ServerStream(const ServerStream&) = delete;
  ServerStream& operator=(const ServerStream&) = delete;

  // Reads, and the handshake, fail once it has passed.
  void set_deadline(Deadline deadline) { deadline_ = deadline; }
  bool is_overdue() const { return Clock::now() >= deadline_; }
  bool handshake();

  // Between these two, what is read is a request's head, and reads fail once it is over a limit.
  void begin_head() { head_.emplace(); }
  void end_head() { head_.reset(); }
  const std::optional<HeadMeter>& unfinished_head() const { return head_; }

  // Ends the connection so that the peer gets what was sent: closing a socket with unread input would reset
  // it, and the peer would lose the refusal that explains why its input was not read.
  void close_gently();

  const std::optional<ClientCertificate>& client_certificate() const { return client_certificate_; }
  bool peer_has_closed() const;

  bool is_readable() const override;
  bool wait_readable() const override;
  bool wait_writable() const override { return true; }
  ssize_t read(char* data, size_t size) override;
  ssize_t write(const char* data, size_t size) override;
  void get_remote_ip_and_port(std::string& ip, int& port) const override;
  void get_local_ip_and_port(std::string& ip, int& port) const override;
  socket_t socket() const override { return socket_; }
  time_t duration() const override { return 0; }

 private:
  template <class Operation>
  int complete(Operation&& operation, Deadline deadline);
  ssize_t receive(char* data, size_t size);
  ssize_t write_plain(const char* data, size_t size) const;

  int socket_;
  std::array<char, 1024> buffer_{};  // The library asks for a request's head a byte at a time.
  std::string_view unread_;          // Within the buffer.
  openssl::Owned<SSL> session_;
  Deadline deadline_;
  std::optional<HeadMeter> head_;
  std::optional<ClientCertificate> client_certificate_;
};

}  // namespace trimus::http
