#include "shared/http/acceptor.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/log/log.h"
#include "shared/net/ip_address.h"
#include "shared/os/system_error.h"

namespace trimus::http {
namespace {

using namespace std::chrono_literals;

void enable(int socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket, level, option, &on, sizeof on);
}

// `localhost` has both kinds of address, and every client tries the IPv4 one.
IpAddress address_to_bind(const Endpoint& endpoint) {
  try {
    const std::vector<IpAddress> addresses = resolve_host(endpoint.host);
    const auto ipv4 = std::ranges::find_if(addresses, &IpAddress::is_ipv4);
    return ipv4 != addresses.end() ? *ipv4 : addresses.at(0);
  } catch (const InvalidInput& error) {
    throw InvalidInput("cannot listen on " + endpoint.str() + ": " + error.what());
  }
}

UniqueFd listen_on(const Endpoint& endpoint) {
  const std::string name = endpoint.str();
  const sockaddr_storage address = SocketAddress{address_to_bind(endpoint), endpoint.port}.to_native();
  UniqueFd socket(
      checked(::socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "listen on", name));
  enable(socket.get(), SOL_SOCKET, SO_REUSEADDR);
  enable(socket.get(), IPPROTO_TCP, TCP_NODELAY);  // Accepted sockets inherit it.
  checked(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "listen on",
          name);
  checked(::listen(socket.get(), SOMAXCONN), "listen on", name);
  return socket;
}

// A process may have several listeners, and their unauthenticated connections together must leave most
// descriptors free.
std::size_t descriptors_for_unauthenticated() {
  rlimit limit{.rlim_cur = RLIM_INFINITY};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::max<std::size_t>(limit.rlim_cur / 8, 1);
}

}  // namespace

Acceptor::Acceptor(const Endpoint& address, Limits limits) : listener_(listen_on(address)), limits_(limits) {}

std::uint16_t Acceptor::port() const {
  sockaddr_in6 address{};  // The port lies at the same place in both families.
  socklen_t length = sizeof address;
  checked(::getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &length), "read the port");
  return ntohs(address.sin6_port);
}

void Acceptor::start(Serve serve) {
  serve_ = std::move(serve);
  thread_ = std::thread([this] { accept_until_stopped(); });
}

void Acceptor::stop() {
  if (!thread_.joinable()) return;
  stopping_.set();
  thread_.join();
  listener_.reset();
  while (true) {
    join_finished();
    {
      const std::lock_guard lock(mutex_);
      if (unauthenticated_.empty() && others_.empty() && finished_.empty()) return;
      // The sending half stays open for now, so that a handler can still deliver its reply.
      for (const auto* list : {&unauthenticated_, &others_}) {
        for (const Connection& connection : *list) ::shutdown(connection.socket.get(), SHUT_RD);
      }
    }
    if (one_finished_.wait_until(Clock::now() + 1s)) continue;
    const std::lock_guard lock(mutex_);
    others_.splice(others_.end(), unauthenticated_);
    for (Connection& connection : others_) {
      connection.home = &others_;
      ::shutdown(connection.socket.get(), SHUT_RDWR);
    }
  }
}

void Acceptor::accept_until_stopped() {
  while (true) {
    const auto ready = wait_readable({stopping_.fd(), one_finished_.fd(), listener_.get()});
    if (ready == stopping_.fd()) return;
    if (ready == one_finished_.fd()) join_finished();
    UniqueFd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (socket) {
      add(std::move(socket));
    } else if (errno == EMFILE || errno == ENFILE) {
      log::warn("out of descriptors, so new connections wait; raise the open-files limit");
      wait_readable({stopping_.fd(), one_finished_.fd()}, Clock::now() + 1s);
    }
  }
}

void Acceptor::add(UniqueFd socket) {
  std::unique_lock lock(mutex_);
  const bool is_full = unauthenticated_.size() + others_.size() >= limits_.connections;
  if (is_full && unauthenticated_.empty()) {
    if (const Deadline now = Clock::now(); now >= may_warn_at_) {
      may_warn_at_ = now + 1min;
      log::warn("port {} has {} connections, the most allowed, so new ones are closed until some end", port(),
                limits_.connections);
    }
    return;
  }
  if (is_full ||
      unauthenticated_.size() >= std::min(limits_.unauthenticated, descriptors_for_unauthenticated()))
    drop_oldest_unauthenticated();
  while (!start_thread(socket)) {
    if (unauthenticated_.empty()) {
      log::warn("dropped a connection, for want of a thread; raise the limit on processes");
      return;
    }
    drop_oldest_unauthenticated();
    lock.unlock();
    if (wait_readable({stopping_.fd(), one_finished_.fd()}, Clock::now() + 1s) == stopping_.fd()) return;
    join_finished();
    lock.lock();
  }
}

bool Acceptor::start_thread(UniqueFd& socket) {
  const auto connection = unauthenticated_.insert(unauthenticated_.end(),
                                                  {.socket = std::move(socket), .home = &unauthenticated_});
  try {
    connection->thread = std::thread([this, connection] { run(connection); });
    return true;
  } catch (const std::system_error&) {
    socket = std::move(connection->socket);
    unauthenticated_.erase(connection);
    return false;
  }
}

void Acceptor::drop_oldest_unauthenticated() {
  ::shutdown(unauthenticated_.front().socket.get(), SHUT_RDWR);
  move_to(others_, unauthenticated_.begin());
}

void Acceptor::run(Handle connection) {
  try {
    serve_(connection->socket.get(), [&] {
      const std::lock_guard lock(mutex_);
      move_to(others_, connection);
    });
  } catch (const std::exception& error) {
    log::error("a connection failed: {}", error.what());
  }
  const std::lock_guard lock(mutex_);
  move_to(finished_, connection);
  one_finished_.set();
}

void Acceptor::move_to(std::list<Connection>& list, Handle connection) {
  list.splice(list.end(), *connection->home, connection);
  connection->home = &list;
}

void Acceptor::join_finished() {
  std::list<Connection> finished;
  {
    const std::lock_guard lock(mutex_);
    one_finished_.clear();
    finished.swap(finished_);
  }
  for (Connection& connection : finished) connection.thread.join();
}

}  // namespace trimus::http
