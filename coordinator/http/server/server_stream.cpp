#include "coordinator/http/server/server_stream.h"

#include <openssl/err.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <future>

#include "shared/os/io.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

using namespace std::chrono_literals;

constexpr auto kWriteTimeout = 60s;
constexpr auto kLinger = 2s;

bool wait_for(int socket, short events, Deadline deadline) {
  pollfd watched{.fd = socket, .events = events};
  int ready = 0;
  do {
    ready = ::poll(&watched, 1, poll_timeout(deadline));
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

int clamped(size_t size) { return static_cast<int>(std::min<size_t>(size, kMiB)); }

void describe(int socket, int (*get_name)(int, sockaddr*, socklen_t*), std::string& ip, int& port) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> service{};
  if (get_name(socket, address, &length) == 0 &&
      ::getnameinfo(address, length, host.data(), host.size(), service.data(), service.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0) {
    ip = host.data();
    port = std::stoi(service.data());
  }
}

}  // namespace

ServerStream::ServerStream(SSL_CTX* context, int socket) : socket_(socket) {
  if (context == nullptr) return;
  session_ = openssl::own(::SSL_new(context), "start a TLS session");
  openssl::require(::SSL_set_fd(session_.get(), socket), "start a TLS session");
}

template <class Operation>
int ServerStream::complete(Operation&& operation, Deadline deadline) {
  while (Clock::now() < deadline) {
    ::ERR_clear_error();
    const int result = operation();
    if (result > 0) return result;
    const int need = ::SSL_get_error(session_.get(), result);
    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) break;
    if (!wait_for(socket_, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline)) break;
  }
  return -1;
}

bool ServerStream::handshake() {
  if (!session_) return true;
  const auto accept = [&] { return complete([&] { return ::SSL_accept(session_.get()); }, deadline_); };
  // On a thread of its own, if one is to be had. What a handshake leaves in its thread's stack and in
  // malloc's cache would otherwise stay for as long as the connection does.
  if (std::async(std::launch::async | std::launch::deferred, accept).get() < 0) return false;
  // The verify result is also "OK" when no certificate was sent.
  const X509* certificate = ::SSL_get0_peer_certificate(session_.get());
  if (certificate != nullptr && ::SSL_get_verify_result(session_.get()) == X509_V_OK) {
    client_certificate_ = ClientCertificate{openssl::subject_uri(certificate),
                                            openssl::fingerprint(::X509_get_X509_PUBKEY(certificate)),
                                            openssl::expiry(certificate)};
  }
  return true;
}

void ServerStream::close_gently() {
  if (session_ && ::SSL_is_init_finished(session_.get()) == 1) ::SSL_shutdown(session_.get());
  ::shutdown(socket_, SHUT_WR);
  const Deadline deadline = Clock::now() + kLinger;
  while (Clock::now() < deadline && wait_for(socket_, POLLIN, deadline) &&
         ::recv(socket_, nullptr, kMiB, MSG_TRUNC) > 0) {
  }
}

// A close_notify arrives as input, and a client that waits for a reply sends nothing else.
bool ServerStream::peer_has_closed() const { return wait_for(socket_, POLLIN | POLLRDHUP, Deadline::min()); }

bool ServerStream::is_readable() const {
  return !unread_.empty() || (session_ && ::SSL_has_pending(session_.get()) == 1);
}
bool ServerStream::wait_readable() const { return is_readable() || wait_for(socket_, POLLIN, deadline_); }

ssize_t ServerStream::receive(char* data, size_t size) {
  if (session_) return complete([&] { return ::SSL_read(session_.get(), data, clamped(size)); }, deadline_);
  while (!is_overdue() && wait_for(socket_, POLLIN, deadline_)) {
    const ssize_t received = ::recv(socket_, data, size, 0);
    if (received > 0) return received;
    if (received == 0 || (errno != EAGAIN && errno != EINTR)) break;
  }
  return -1;
}

ssize_t ServerStream::write_plain(const char* data, size_t size) const {
  const Deadline deadline = Clock::now() + kWriteTimeout;
  for (;;) {
    const ssize_t sent = ::send(socket_, data, size, MSG_NOSIGNAL);
    if (sent >= 0 || (errno != EAGAIN && errno != EINTR) || !wait_for(socket_, POLLOUT, deadline))
      return sent;
  }
}

ssize_t ServerStream::read(char* data, size_t size) {
  if (unread_.empty()) {
    if (size >= buffer_.size() && !head_) return receive(data, size);
    const ssize_t received = receive(buffer_.data(), buffer_.size());
    if (received < 0) return -1;
    unread_ = {buffer_.data(), static_cast<size_t>(received)};
  }
  const size_t count = unread_.copy(data, size);
  unread_.remove_prefix(count);
  return head_ && !head_->count({data, count}) ? -1 : static_cast<ssize_t>(count);
}

ssize_t ServerStream::write(const char* data, size_t size) {
  if (size == 0) return 0;
  if (!session_) return write_plain(data, size);
  return complete([&] { return ::SSL_write(session_.get(), data, clamped(size)); },
                  Clock::now() + kWriteTimeout);
}

void ServerStream::get_remote_ip_and_port(std::string& ip, int& port) const {
  describe(socket_, ::getpeername, ip, port);
}
void ServerStream::get_local_ip_and_port(std::string& ip, int& port) const {
  describe(socket_, ::getsockname, ip, port);
}

}  // namespace trimus::http
