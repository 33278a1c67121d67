#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "shared/net/endpoint.h"
#include "shared/os/io.h"

namespace trimus::http {

// Accepts TCP connections and serves each on a thread of its own, since a long poll holds one for as long
// as it lasts. When too many have not authenticated, the one that came first is dropped: idle or dribbling
// connections then cannot lock out a caller who authenticates promptly. The same goes when threads run out,
// and unauthenticated connections get at most an eighth of the process's descriptors.
class Acceptor {
 public:
  struct Limits {
    std::size_t connections = 0;
    std::size_t unauthenticated = 0;
  };
  // `socket` is non-blocking and is closed afterwards. `admit` says that the peer has authenticated.
  using Serve = std::function<void(int socket, const std::function<void()>& admit)>;

  Acceptor(const Endpoint& address, Limits limits);
  ~Acceptor() { stop(); }

  std::uint16_t port() const;
  void start(Serve serve);
  // Shuts every socket down and waits for the threads.
  void stop();

 private:
  struct Connection {
    UniqueFd socket;
    std::thread thread;
    std::list<Connection>* home = nullptr;
  };
  using Handle = std::list<Connection>::iterator;

  void accept_until_stopped();
  void add(UniqueFd socket);
  // These two need the lock. The first leaves `socket` alone if it fails.
  bool start_thread(UniqueFd& socket);
  void drop_oldest_unauthenticated();
  void run(Handle connection);
  void move_to(std::list<Connection>& list, Handle connection);
  void join_finished();

  UniqueFd listener_;
  Limits limits_;
  Serve serve_;
  EventFd stopping_;
  EventFd one_finished_;
  std::thread thread_;
  Deadline may_warn_at_;  // That it is full.

  std::mutex mutex_;
  std::list<Connection> unauthenticated_;  // Oldest first.
  std::list<Connection> others_;           // Admitted, or dropped and on their way out.
  std::list<Connection> finished_;
};

}  // namespace trimus::http
