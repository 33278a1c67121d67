#include "tests/limits/raw_connection.h"

#include <poll.h>

#include <array>
#include <stdexcept>

#include "shared/os/io.h"
#include "tests/support/loopback.h"

namespace trimus::test {
namespace {

Deadline in_a_minute() { return Clock::now() + std::chrono::minutes(1); }

SSL_CTX* client_context() {
  static const auto context = openssl::own(::SSL_CTX_new(::TLS_client_method()), "set up TLS");
  return context.get();
}

}  // namespace

RawConnection::RawConnection(std::uint16_t port) : socket_(connect_to_loopback(port)) {
  set_nonblocking(fd());
}

void RawConnection::start_tls() {
  SSL_set_mode(socket_.start_tls(client_context()), SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  if (socket_.handshake(in_a_minute()) <= 0) throw std::runtime_error("no TLS handshake");
}

std::optional<std::size_t> RawConnection::send_some(std::string_view bytes) {
  const ssize_t sent = socket_.send_some(bytes, Deadline::min());
  if (sent > 0) return sent;
  if (sent == http::Socket::kWaitEnded) return 0;
  return std::nullopt;
}

bool RawConnection::send(std::string_view bytes) {
  while (!bytes.empty()) {
    if (!socket_.wait_for(POLLIN | POLLOUT, in_a_minute()))
      throw std::runtime_error("the server neither reads nor answers");
    const auto sent = has_answer() ? std::nullopt : send_some(bytes);
    if (!sent) return false;
    bytes.remove_prefix(*sent);
  }
  return true;
}

bool RawConnection::has_answer() const { return wait_readable({fd()}, Deadline::min()).has_value(); }

bool RawConnection::receive(std::string& text) {
  std::array<char, 16'384> piece{};  // A whole TLS record, so that none of it waits unseen by poll.
  const ssize_t size = socket_.receive(piece, in_a_minute());
  if (size > 0) text.append(piece.data(), static_cast<std::size_t>(size));
  return size > 0;
}

RawReply RawConnection::await_reply() {
  constexpr std::string_view kLength = "Content-Length: ";
  std::string text;
  while (text.find("\r\n\r\n") == text.npos) {
    if (!receive(text)) return {};
  }
  const std::size_t start = text.find("\r\n\r\n") + 4;
  const std::size_t length = std::stoul(text.substr(text.find(kLength) + kLength.size(), 20));
  while (text.size() < start + length && receive(text)) {
  }
  return {std::stoi(text.substr(text.find(' '), 4)), text.substr(start)};
}

}  // namespace trimus::test
