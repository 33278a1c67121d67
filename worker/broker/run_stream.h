#pragma once

#include <httplib.h>

#include <array>
#include <string_view>

#include "shared/time/clock.h"
#include "worker/broker/headers.h"

namespace trimus::worker {

// A run's connection to its broker, good for one request. The library reads the request from it. It does not
// write the reply, since it can only pull a body from a source, while the provider's is pushed. One thread.
class RunStream final : public httplib::Stream {
 public:
  // `socket` is non-blocking. Nothing waits once `closing_fd` is readable.
  RunStream(int socket, int closing_fd) : socket_(socket), closing_fd_(closing_fd) {}

  // Reads fail past either, however the bytes dribble in.
  void allow(std::size_t bytes, Clock::duration time);

  // From now on the library can neither read nor write.
  void take_from_library() { is_taken_ = true; }

  // Whether the run has closed the connection, or its own half of it.
  bool has_left() const;
  bool has_replied() const { return has_replied_; }
  // Each returns whether the run is still listening.
  bool begin_reply(int status, const HeaderList& headers);
  bool send_body(std::string_view bytes);
  bool end_reply();
  // Closing a socket with unread input would reset it, and the run would lose the refusal that says why.
  void close_gently();

  bool is_readable() const override { return !unread_.empty(); }
  bool wait_readable() const override;
  bool wait_writable() const override { return true; }
  ssize_t read(char* data, size_t size) override;
  ssize_t write(const char* data, size_t size) override;
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }
  time_t duration() const override { return 0; }

 private:
  bool wait_for(short events, Deadline deadline) const;
  bool fill();
  bool send(std::string_view bytes);

  int socket_;
  int closing_fd_;
  std::size_t allowance_ = 0;
  Deadline deadline_;
  std::array<char, 16384> buffer_{};
  std::string_view unread_;
  bool is_taken_ = false;
  bool has_replied_ = false;
  bool is_broken_ = false;
};

}  // namespace trimus::worker
