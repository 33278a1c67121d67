#pragma once

#include <httplib.h>

#include <array>

#include "shared/http/socket.h"

namespace trimus::http {

// A server's side of one connection, from which the library reads requests. The library's own has a timeout
// for each read, which a peer that dribbles bytes never meets; this one has a deadline for the whole of what
// is being read.
class RequestStream : public httplib::Stream {
 public:
  static constexpr std::chrono::seconds kWriteTimeout{60};

  // As for Socket.
  explicit RequestStream(int socket, int stop_fd = -1) : socket_(socket, stop_fd) {}
  RequestStream(const RequestStream&) = delete;
  RequestStream& operator=(const RequestStream&) = delete;

  // Reads, and the handshake, fail once it has passed.
  void set_deadline(Deadline deadline) { deadline_ = deadline; }
  Deadline deadline() const { return deadline_; }
  bool is_overdue() const { return Clock::now() >= deadline_; }
  void close_gently() { socket_.close_gently(); }

  bool is_readable() const override { return !unread_.empty() || socket_.has_pending(); }
  bool wait_readable() const override;
  bool wait_writable() const override { return true; }
  ssize_t read(char* data, size_t size) override;
  ssize_t write(const char* data, size_t size) override;
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_.fd(); }
  time_t duration() const override { return 0; }

 protected:
  Socket socket_;
  Deadline deadline_;

 private:
  ssize_t receive(std::span<char> buffer);

  std::array<char, 1024> buffer_{};  // The library asks for a request's head a byte at a time.
  std::string_view unread_;          // Within the buffer.
};

}  // namespace trimus::http
