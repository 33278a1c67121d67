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

std::uint16_t port_of(int socket) {
  sockaddr_in6 address{};  // The port lies at the same place in both families.
  socklen_t length = sizeof address;
  checked(::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &length), "read the port");
  return ntohs(address.sin6_port);
}

}  // namespace

struct Acceptor::Connection {
  Connection(EventLoop& loop, UniqueFd accepted)
      : fd(accepted.get()), socket(std::move(accepted)), timer(loop) {}

  const int fd;
  // The loop has the socket only during a rest, or each request on it would wake that thread too.
  UniqueFd socket;
  AsyncFd resting;
  Timer timer;
  std::shared_ptr<LongPoll> poll;
  Step step;
  std::atomic<bool> is_admitted = false;
  Connections* home = nullptr;
  Connections::iterator place;
};

Acceptor::Acceptor(const Endpoint& address, Limits limits)
    : socket_(listen_on(address)), port_(port_of(socket_.get())), limits_(limits) {}

Acceptor::~Acceptor() { stop(); }

void Acceptor::start(const Serve& serve) {
  start_in_steps([serve](int socket, const Callback& admit) -> Step {
    serve(socket, admit);
    return [] { return std::nullopt; };
  });
}

void Acceptor::start_in_steps(Open open) {
  open_ = std::move(open);
  loop_.emplace("http");
  loop_->call([this] {
    threads_.emplace([this] {
      loop_->post([this] {
        if (!drop_oldest_unauthenticated() && may_warn())
          log::warn("requests wait for want of a thread; check the limit on processes");
      });
    });
    retry_.emplace(*loop_);
    listener_ = AsyncFd(*loop_, std::move(socket_));
    accept_all();
  });
}

void Acceptor::stop() {
  if (!loop_) return;
  loop_->call([this] {
    retry_.reset();
    listener_ = {};
  });
  // The sending half stays open at first, so that a handler can still deliver its reply.
  for (int how = SHUT_RD; shut_down_all(how); how = SHUT_RDWR) {
    bool has_any = true;
    while (has_any && one_closed_.wait_until(Clock::now() + 1s)) {
      one_closed_.clear();
      loop_->call([&] { has_any = !unauthenticated_.empty() || !others_.empty(); });
    }
  }
  threads_.reset();
  loop_.reset();
}

bool Acceptor::shut_down_all(int how) {
  bool has_any = false;
  loop_->call([&] {
    for (const Connections* list : {&unauthenticated_, &others_}) {
      for (const auto& connection : *list) ::shutdown(connection->fd, how);
      has_any = has_any || !list->empty();
    }
  });
  return has_any;
}

void Acceptor::accept_all() {
  // A few at a time, so that a flood of them delays no resting connection.
  constexpr int kMostAtOnce = 32;
  retry_->set({}, [this] { accept_all(); });
  for (int count = 0; count < kMostAtOnce; ++count) {
    UniqueFd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (socket) {
      add(std::move(socket));
    } else if (errno == EAGAIN) {
      retry_->cancel();
      return listener_.when_readable([this] { accept_all(); });
    } else if (errno == EMFILE || errno == ENFILE) {
      if (may_warn()) log::warn("out of descriptors, so new connections wait; raise the open-files limit");
      return retry_->set(50ms, [this] { accept_all(); });
    }
  }
}

void Acceptor::add(UniqueFd socket) {
  if (unauthenticated_.size() + others_.size() >= limits_.connections) {
    if (!drop_oldest_unauthenticated()) {
      if (may_warn())
        log::warn("port {} has {} connections, the most allowed, so new ones are closed until some end",
                  port_, limits_.connections);
      return;
    }
  } else if (unauthenticated_.size() >=
             std::min(limits_.unauthenticated, descriptors_for_unauthenticated())) {
    drop_oldest_unauthenticated();
  }
  const auto connection = std::make_shared<Connection>(*loop_, std::move(socket));
  connection->home = &unauthenticated_;
  connection->place = unauthenticated_.insert(unauthenticated_.end(), connection);
  resume(connection);
}

bool Acceptor::may_warn() {
  if (Clock::now() < may_warn_at_) return false;
  may_warn_at_ = Clock::now() + 1min;
  return true;
}

bool Acceptor::drop_oldest_unauthenticated() {
  while (!unauthenticated_.empty()) {
    Connection& oldest = *unauthenticated_.front();
    move_to_others(oldest);
    // Word of its admission may still be on its way.
    if (oldest.is_admitted) continue;
    ::shutdown(oldest.fd, SHUT_RDWR);
    return true;
  }
  return false;
}

void Acceptor::move_to_others(Connection& connection) {
  others_.splice(others_.end(), *std::exchange(connection.home, &others_), connection.place);
}

// What it posts is run in order, and the list keeps the connection until the last of that.
void Acceptor::take_step(Connection& connection) {
  std::optional<Rest> next;
  try {
    if (!connection.step) {
      connection.step = open_(connection.fd, [this, &connection] {
        if (!connection.is_admitted.exchange(true))
          loop_->post([this, &connection] { move_to_others(connection); });
      });
    }
    next = connection.step();
  } catch (const std::exception& error) {
    log::error("a connection failed: {}", error.what());
  }
  if (!next) connection.step = nullptr;
  loop_->post([this, &connection, next] { next ? rest(*connection.place, *next) : close(connection); });
}

void Acceptor::rest(const std::shared_ptr<Connection>& connection, const Rest& terms) {
  const auto wake = [this, weak = std::weak_ptr(connection)] {
    if (const auto woken = weak.lock(); woken && woken->resting) resume(woken);
  };
  try {
    connection->resting = AsyncFd(*loop_, std::move(connection->socket));
  } catch (const std::system_error& error) {
    log::error("a connection failed: {}", error.what());
    return close(*connection);
  }
  connection->poll = terms.poll;
  connection->timer.set(terms.until - Clock::now(), wake);
  connection->resting.when_readable([wake, poll = terms.poll] {
    if (poll) poll->note_client_gone();
    wake();
  });
  if (terms.poll) terms.poll->when_woken([this, wake] { loop_->post(wake); });
}

void Acceptor::resume(const std::shared_ptr<Connection>& connection) {
  if (connection->resting) connection->socket = connection->resting.release();
  connection->timer.cancel();
  if (const auto poll = std::exchange(connection->poll, nullptr)) poll->when_woken(nullptr);
  // The job holds no share, so the connection is destroyed on this thread.
  threads_->run([this, &held = *connection] { take_step(held); });
}

void Acceptor::close(Connection& connection) {
  connection.home->erase(connection.place);
  if (!listener_) one_closed_.set();
}

}  // namespace trimus::http
