#include "tests/bench/wire.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <span>
#include <stdexcept>

#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "tests/support/loopback.h"

namespace trimus::bench {

Wire::Wire(std::uint16_t port) : socket_(test::connect_to_loopback(port)) {
  const int on = 1;
  const timeval patience{.tv_sec = 60};
  checked(::setsockopt(fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "set TCP_NODELAY");
  checked(::setsockopt(fd(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), "set a timeout");
}

Wire::Wire(std::uint16_t port, SSL_CTX* context, const http::TlsIdentity* identity) : Wire(port) {
  SSL* session = socket_.start_tls(context);
  if (identity != nullptr) {
    const auto chain = openssl::read_certificates(identity->certificate_pem);
    openssl::require(::SSL_use_certificate(session, chain.front().get()), "use the certificate");
    openssl::require(::SSL_use_PrivateKey(session, openssl::read_key(identity->key_pem).get()),
                     "use the key");
  }
  ::SSL_set_verify(session, SSL_VERIFY_PEER, nullptr);
  SSL_set_mode(session, SSL_MODE_NO_AUTO_CHAIN);
  ::SSL_set_read_ahead(session, 1);
  openssl::require(socket_.handshake(Deadline::min()), "shake hands");
}

void Wire::send(std::string_view bytes) {
  input_.clear();
  openssl::require(socket_.send_all(bytes, Deadline::min()), "send");
}

std::string_view Wire::receive() {
  thread_local std::array<char, 16384> buffer;
  do {
    const ssize_t size = socket_.receive(buffer, Deadline::min());
    if (size <= 0)
      throw std::runtime_error("the server closed the connection or fell silent, after: " + input_);
    input_.append(buffer.data(), static_cast<std::size_t>(size));
  } while (socket_.has_pending());
  return input_;
}

Switchboard::Switchboard() : poller_(checked(::epoll_create1(EPOLL_CLOEXEC), "make a poller")) {}

void Switchboard::add(Wire& wire, std::function<void(std::string_view)> on_input) {
  lines_.push_back({wire, std::move(on_input)});
  epoll_event event{.events = EPOLLIN, .data = {.ptr = &lines_.back()}};
  checked(::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, wire.fd(), &event), "watch a connection");
}

bool Switchboard::serve(Deadline deadline) {
  std::array<epoll_event, 64> events{};
  int ready = 0;
  do {
    ready = ::epoll_wait(poller_.get(), events.data(), events.size(), poll_timeout(deadline));
  } while (ready < 0 && errno == EINTR);
  checked(ready, "wait for input");
  for (const epoll_event& event : std::span(events.data(), static_cast<std::size_t>(ready))) {
    Line& line = *static_cast<Line*>(event.data.ptr);
    line.on_input(line.wire.receive());
  }
  return ready > 0;
}

}  // namespace trimus::bench
