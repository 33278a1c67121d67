#include "worker/egress/listeners.h"

#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "shared/log/log.h"

namespace trimus::worker {
namespace {

constexpr int kBatch = 16;
constexpr auto kPauseWithoutResources = std::chrono::seconds(1);

struct Source {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* native() { return reinterpret_cast<sockaddr*>(&storage); }
  SocketAddress address() { return SocketAddress::from_native(*native()).value_or(SocketAddress{}); }
};

}  // namespace

StreamListener::StreamListener(GatewayLoop& loop, UniqueFd socket, Handler handler)
    : socket_(loop, std::move(socket)), pause_(loop), handler_(std::move(handler)) {
  wait();
}

void StreamListener::wait() {
  socket_.when_readable([this] { accept_batch(); });
}

bool StreamListener::accept_batch() {
  int count = 0;
  for (; count < kBatch; ++count) {
    Source source;
    UniqueFd connection(
        ::accept4(socket_.get(), source.native(), &source.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!connection) {
      const int error = errno;
      if (error == EAGAIN || error == ECONNABORTED) break;
      // The connection stays queued, so trying again at once would spin.
      log::warn("egress: cannot accept a connection: {}", std::generic_category().message(error));
      pause_.set(kPauseWithoutResources, [this] { wait(); });
      return false;
    }
    try {
      handler_(std::move(connection), source.address());
    } catch (const std::exception& error) {
      log::warn("egress: dropped a connection: {}", error.what());
    }
  }
  wait();
  return count == kBatch;
}

DatagramListener::DatagramListener(GatewayLoop& loop, UniqueFd socket, Handler handler)
    : loop_(loop), socket_(loop, std::move(socket)), handler_(std::move(handler)) {
  socket_.when_readable([this] { receive_batch(); });
}

std::function<void(std::string_view)> DatagramListener::replier_to(const SocketAddress& source) const {
  return [this, source](std::string_view reply) {
    const sockaddr_storage native = source.to_native();
    ::sendto(fd(), reply.data(), reply.size(), 0, reinterpret_cast<const sockaddr*>(&native), sizeof native);
  };
}

bool DatagramListener::receive_batch() {
  const std::span<char> buffer = loop_.scratch();
  int count = 0;
  for (; count < kBatch; ++count) {
    Source source;
    const ssize_t size =
        ::recvfrom(socket_.get(), buffer.data(), buffer.size(), 0, source.native(), &source.size);
    if (size < 0) break;
    try {
      handler_({buffer.data(), static_cast<std::size_t>(size)}, source.address());
    } catch (const std::exception& error) {
      log::warn("egress: dropped a datagram: {}", error.what());
    }
  }
  socket_.when_readable([this] { receive_batch(); });
  return count == kBatch;
}

}  // namespace trimus::worker
