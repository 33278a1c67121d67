#pragma once

// The load generator: connections that cost little more than their system calls, and one thread for all.

#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <string_view>

#include "shared/http/client.h"
#include "shared/http/socket.h"
#include "shared/os/unique_fd.h"
#include "shared/time/clock.h"

namespace trimus::bench {

// A blocking connection to a port of loopback. Every failure throws.
class Wire {
 public:
  explicit Wire(std::uint16_t port);
  // With TLS, and with a client certificate if there is an identity.
  Wire(std::uint16_t port, SSL_CTX* context, const http::TlsIdentity* identity);

  void send(std::string_view bytes);
  // Waits for input, and returns all that has come since the last send.
  std::string_view receive();
  int fd() const { return socket_.fd(); }

 private:
  http::Socket socket_;  // It blocks, so it needs no deadline and makes no call to poll.
  std::string input_;
};

// Serves many wires on the calling thread.
class Switchboard {
 public:
  Switchboard();

  // `wire` must outlive it.
  void add(Wire& wire, std::function<void(std::string_view input)> on_input);
  // Serves those that have input, waiting until the deadline for the first. False if none had any.
  bool serve(Deadline deadline);

 private:
  struct Line {
    Wire& wire;
    std::function<void(std::string_view)> on_input;
  };

  UniqueFd poller_;
  std::list<Line> lines_;
};

}  // namespace trimus::bench
