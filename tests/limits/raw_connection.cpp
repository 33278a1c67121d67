#include "tests/limits/raw_connection.h"

#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <stdexcept>

#include "shared/os/io.h"
#include "tests/support/loopback.h"

namespace trimus::test {
namespace {

constexpr int kPatienceMilliseconds = 60'000;

SSL_CTX* client_context() {
  static const auto context = openssl::own(::SSL_CTX_new(::TLS_client_method()), "set up TLS");
  return context.get();
}

bool must_wait(const SSL* session, int result) {
  const int need = ::SSL_get_error(session, result);
  return need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE;
}

}  // namespace

RawConnection::RawConnection(std::uint16_t port) : socket_(connect_to_loopback(port)) {
  set_nonblocking(fd());
}

void RawConnection::start_tls() {
  session_ = openssl::own(::SSL_new(client_context()), "start a TLS session");
  SSL_set_mode(session_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  ::SSL_set_fd(session_.get(), fd());
  ::ERR_clear_error();
  for (int result = 0; (result = ::SSL_connect(session_.get())) != 1;) {
    if (!must_wait(session_.get(), result) || !await(POLLIN)) throw std::runtime_error("no TLS handshake");
  }
}

bool RawConnection::await(short events) const {
  pollfd watched{.fd = fd(), .events = events};
  return ::poll(&watched, 1, kPatienceMilliseconds) > 0;
}

std::optional<std::size_t> RawConnection::send_some(std::string_view bytes) {
  ::ERR_clear_error();
  const ssize_t sent = session_ ? ::SSL_write(session_.get(), bytes.data(), static_cast<int>(bytes.size()))
                                : ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent > 0) return sent;
  if (session_ ? must_wait(session_.get(), static_cast<int>(sent)) : errno == EAGAIN) return 0;
  return std::nullopt;
}

bool RawConnection::send(std::string_view bytes) {
  while (!bytes.empty()) {
    if (!await(POLLIN | POLLOUT)) throw std::runtime_error("the server neither reads nor answers");
    const auto sent = has_answer() ? std::nullopt : send_some(bytes);
    if (!sent) return false;
    bytes.remove_prefix(*sent);
  }
  return true;
}

bool RawConnection::has_answer() const { return wait_readable({fd()}, Deadline::min()).has_value(); }

bool RawConnection::receive(std::string& text) {
  std::array<char, 16'384> piece{};  // A whole TLS record, so that none of it waits unseen by poll.
  while (await(POLLIN)) {
    ::ERR_clear_error();
    const ssize_t size = session_ ? ::SSL_read(session_.get(), piece.data(), piece.size())
                                  : ::recv(fd(), piece.data(), piece.size(), 0);
    if (size > 0) text.append(piece.data(), static_cast<std::size_t>(size));
    if (size > 0 || !session_ || !must_wait(session_.get(), static_cast<int>(size))) return size > 0;
  }
  return false;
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
