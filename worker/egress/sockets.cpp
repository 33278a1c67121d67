#include "worker/egress/sockets.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <stdexcept>
#include <utility>

#include "shared/os/system_error.h"

namespace trimus::worker {
namespace {

Pipe make_splicing_pipe() {
  // Each fragment of a packet takes a page's worth of a pipe's size, however short it is.
  constexpr int kPipeBytes = 1 << 20;
  Pipe pipe = make_pipe();
  set_nonblocking(pipe.read.get());
  ::fcntl(pipe.write.get(), F_SETPIPE_SZ, kPipeBytes);  // If that is refused, the pieces are smaller.
  return pipe;
}

std::size_t splice_some(int from, int to, std::size_t most) {
  const ssize_t moved = ::splice(from, nullptr, to, nullptr, most, SPLICE_F_NONBLOCK);
  return moved > 0 ? static_cast<std::size_t>(moved) : 0;
}

bool reports(int socket, short events) {
  pollfd watched{.fd = socket, .events = events};
  return ::poll(&watched, 1, 0) == 1 && (watched.revents & events) != 0;
}

}  // namespace

int read_option(int socket, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  checked(::getsockopt(socket, SOL_SOCKET, option, &value, &size), "read a socket option");
  return value;
}

void enable_option(int socket, int level, int option) {
  const int on = 1;
  checked(::setsockopt(socket, level, option, &on, sizeof on), "set a socket option");
}

void size_receive_queue(int socket, int bytes) {
  // Only the host's own CAP_NET_ADMIN may pass net.core.rmem_max.
  if (::setsockopt(socket, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof bytes) == 0) return;
  checked(::setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes), "size a socket's queue");
}

void probe_when_idle(int socket, std::chrono::seconds interval) {
  const auto seconds = static_cast<int>(interval.count());
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL})
    checked(::setsockopt(socket, IPPROTO_TCP, option, &seconds, sizeof seconds), "set a socket option");
  enable_option(socket, SOL_SOCKET, SO_KEEPALIVE);
}

bool peer_has_ended(int socket) { return reports(socket, POLLRDHUP); }

bool has_error(int socket) { return reports(socket, POLLERR); }

void serve_on(int socket, const SocketAddress& address) {
  const std::string where = address.str();
  const sockaddr_storage native = address.to_native();
  const bool stream = read_option(socket, SO_TYPE) == SOCK_STREAM;
  set_nonblocking(socket);
  // No interface has a synthetic address.
  enable_option(socket, IPPROTO_IP, IP_FREEBIND);
  // On a datagram socket this option would let the task bind the same address.
  if (stream) enable_option(socket, SOL_SOCKET, SO_REUSEADDR);
  checked(::bind(socket, reinterpret_cast<const sockaddr*>(&native), sizeof native), "bind", where);
  if (stream) checked(::listen(socket, SOMAXCONN), "listen on", where);
}

UniqueFd serving_socket(int type, const SocketAddress& address) {
  UniqueFd socket(checked(::socket(AF_INET, type | SOCK_CLOEXEC, 0), "make a socket"));
  serve_on(socket.get(), address);
  return socket;
}

UniqueFd start_connecting(const SocketAddress& address) {
  const sockaddr_storage native = address.to_native();
  UniqueFd socket(
      checked(::socket(native.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a socket"));
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&native), sizeof native) < 0 &&
      errno != EINPROGRESS)
    throw_errno("connect");
  return socket;
}

void finish_connecting(int socket) {
  const int error = read_option(socket, SO_ERROR);
  if (error == 0) return;
  errno = error;
  throw_errno("connect");
}

SocketAddress local_address(int socket) {
  sockaddr_storage native{};
  socklen_t size = sizeof native;
  checked(::getsockname(socket, reinterpret_cast<sockaddr*>(&native), &size), "read a socket's address");
  return SocketAddress::from_native(reinterpret_cast<const sockaddr&>(native)).value();
}

std::vector<IpAddress> host_addresses() {
  ifaddrs* first = nullptr;
  checked(::getifaddrs(&first), "list this host's addresses");
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, ::freeifaddrs);
  std::vector<IpAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    if (const auto found = SocketAddress::from_native(*entry->ifa_addr)) addresses.push_back(found->address);
  }
  return addresses;
}

std::optional<std::string_view> receive(int socket, std::span<char> buffer) {
  const std::optional<std::size_t> size = read_some(socket, buffer);
  if (!size) return std::nullopt;
  return std::string_view(buffer.data(), *size);
}

std::string_view send_some(int socket, std::string_view bytes) {
  if (bytes.empty()) return bytes;
  const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent < 0 && errno == EAGAIN) return bytes;
  return bytes.substr(static_cast<std::size_t>(checked(sent, "send")));
}

Splicer::Splicer() : pipe_(make_splicing_pipe()) {}

std::optional<std::string_view> Splicer::pass(int from, int to, std::span<char> buffer) {
  if (!pipe_) pipe_ = make_splicing_pipe();
  const ssize_t taken =
      ::splice(from, nullptr, pipe_->write.get(), nullptr, buffer.size(), SPLICE_F_NONBLOCK);
  // A socket reports a reset only once, so receive() would take it for an orderly end.
  if (taken < 0 && errno != EAGAIN) throw_errno("read");
  if (taken <= 0) return std::nullopt;

  // It is put back only once it is empty, so that one connection's bytes can never reach another.
  Pipe pipe = *std::exchange(pipe_, std::nullopt);
  auto left = static_cast<std::size_t>(taken);
  left -= splice_some(pipe.read.get(), to, left);
  if (left > 0 && read_some(pipe.read.get(), buffer) != left) throw std::runtime_error("a splice lost bytes");
  pipe_ = std::move(pipe);
  return std::string_view(buffer.data(), left);
}

void reset_on_close(int socket) noexcept {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace trimus::worker
