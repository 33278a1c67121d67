#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>

#include "shared/loop/event_loop.h"
#include "shared/loop/long_poll.h"
#include "shared/loop/thread_pool.h"
#include "shared/net/endpoint.h"
#include "shared/os/io.h"

namespace trimus::http {

// Accepts TCP connections, and lends each a thread for as long as it has something to do. When too many have
// not authenticated, the one that came first is dropped: idle or dribbling connections then cannot lock out a
// caller who authenticates promptly. The same goes when threads run out, and unauthenticated connections get
// at most an eighth of the process's descriptors.
class Acceptor {
 public:
  struct Limits {
    std::size_t connections = 0;
    std::size_t unauthenticated = 0;
  };
  // A wait without a thread. It ends when the socket has input, at `until`, or when `poll` is woken. A client
  // sends nothing while it waits for a reply, so with a poll, input means that it has gone.
  struct Rest {
    Deadline until;
    std::shared_ptr<LongPoll> poll;
  };
  // Serves a connection until it can rest, and is then called again, maybe early. Nothing closes it.
  using Step = std::function<std::optional<Rest>()>;
  // `socket` is non-blocking. `admit` says that the peer has authenticated.
  using Open = std::function<Step(int socket, const Callback& admit)>;
  // In place of those, for a connection that keeps its thread to the end.
  using Serve = std::function<void(int socket, const Callback& admit)>;

  Acceptor(const Endpoint& address, Limits limits);
  ~Acceptor();

  std::uint16_t port() const { return port_; }
  void start_in_steps(Open open);
  void start(const Serve& serve);
  // Shuts every socket down and waits for the threads.
  void stop();

 private:
  struct Connection;
  using Connections = std::list<std::shared_ptr<Connection>>;

  // All but take_step() run on the loop's thread, which alone touches the lists.
  void accept_all();
  void add(UniqueFd socket);
  bool may_warn();
  // False if there is none.
  bool drop_oldest_unauthenticated();
  void move_to_others(Connection& connection);
  void take_step(Connection& connection);
  void rest(const std::shared_ptr<Connection>& connection, const Rest& terms);
  void resume(const std::shared_ptr<Connection>& connection);
  void close(Connection& connection);
  // Says whether there are any.
  bool shut_down_all(int how);

  UniqueFd socket_;  // Until the start.
  const std::uint16_t port_;
  const Limits limits_;
  Open open_;
  std::optional<EventLoop> loop_;
  std::optional<ThreadPool> threads_;
  AsyncFd listener_;
  std::optional<Timer> retry_;
  Deadline may_warn_at_;
  Connections unauthenticated_;  // Oldest first.
  Connections others_;           // Admitted, or dropped and on their way out.
  EventFd one_closed_;
};

}  // namespace trimus::http
