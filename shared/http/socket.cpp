#include "shared/http/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "shared/os/io.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

constexpr std::chrono::seconds kLinger{2};
constexpr std::size_t kTlsRecordBytes = 16 * kKiB;

int one_record_of(std::size_t size) { return static_cast<int>(std::min(size, kTlsRecordBytes)); }

}  // namespace

bool Socket::wait_for(short events, Deadline deadline) const {
  std::array watched{pollfd{.fd = fd_, .events = events}, pollfd{.fd = stop_fd_, .events = POLLIN}};
  const auto ready = TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), poll_timeout(deadline)));
  return ready > 0 && watched[1].revents == 0;
}

template <class Operation>
ssize_t Socket::complete(Operation operation, short events, Deadline deadline) {
  while (true) {
    if (session_) ::ERR_clear_error();
    const ssize_t result = operation();
    if (result > 0) return result;
    if (session_) {
      const int need = ::SSL_get_error(session(), static_cast<int>(result));
      if (need == SSL_ERROR_ZERO_RETURN) return 0;
      if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) return kFailed;
      events = need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    } else if (result == 0 || (errno != EAGAIN && errno != EINTR)) {
      return result;
    }
    if (Clock::now() >= deadline || !wait_for(events, deadline)) return kWaitEnded;
  }
}

SSL* Socket::start_tls(SSL_CTX* context) {
  session_ = openssl::own(::SSL_new(context), "start a TLS session");
  openssl::require(::SSL_set_fd(session(), fd_), "start a TLS session");
  return session();
}

ssize_t Socket::handshake(Deadline deadline) {
  const auto step = ::SSL_is_server(session()) == 1 ? ::SSL_accept : ::SSL_connect;
  return complete([&] { return step(session()); }, POLLIN, deadline);
}

ssize_t Socket::receive(std::span<char> buffer, Deadline deadline) {
  const auto read = [&] {
    return session_ ? ::SSL_read(session(), buffer.data(), one_record_of(buffer.size()))
                    : ::recv(fd_, buffer.data(), buffer.size(), 0);
  };
  return complete(read, POLLIN, deadline);
}

ssize_t Socket::send_some(std::string_view bytes, Deadline deadline) {
  const auto write = [&] {
    return session_ ? ::SSL_write(session(), bytes.data(), one_record_of(bytes.size()))
                    : ::send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  };
  if (session_ && bytes.size() > kTlsRecordBytes) set_corked(true);
  const ssize_t sent = complete(write, POLLOUT, deadline);
  if (sent <= 0 || static_cast<std::size_t>(sent) == bytes.size()) set_corked(false);
  return sent;
}

void Socket::set_corked(bool corked) {
  if (std::exchange(is_corked_, corked) == corked) return;
  const int value = corked ? 1 : 0;
  const int error = errno;  // The caller may want that of its write.
  ::setsockopt(fd_, IPPROTO_TCP, TCP_CORK, &value, sizeof value);
  errno = error;
}

bool Socket::send_all(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const ssize_t sent = send_some(bytes, deadline);
    if (sent <= 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

void Socket::close_gently() {
  if (session_ && ::SSL_is_init_finished(session()) == 1) ::SSL_shutdown(session());
  ::shutdown(fd_, SHUT_WR);
  const Deadline deadline = Clock::now() + kLinger;
  while (Clock::now() < deadline && wait_for(POLLIN, deadline) && ::recv(fd_, nullptr, kMiB, MSG_TRUNC) > 0) {
  }
}

}  // namespace trimus::http
