#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string_view>
#include <vector>

#include "shared/http/client.h"
#include "shared/time/clock.h"

namespace trimus::worker {

// Kept-alive connections to one of several servers, as many as are in use at once. Any thread may call it.
//
// When a call gets no reply or meets an outage, the pool moves on to the next server, and interrupts the
// other calls to that one. It repeats none of them.
//
// Each connection costs the server a thread, so the end of a call closes those that have long been spare.
class ConnectionPool {
 public:
  // Throws InvalidInput if the key or a certificate is damaged.
  ConnectionPool(std::vector<http::ClientOptions> servers, Clock::duration longest_spare);

  // Throws as http::Client does. A request to stop interrupts the call.
  Json post(std::string_view path, const Json& body, const std::stop_token& stop,
            std::optional<std::chrono::milliseconds> timeout = {});
  // The same for any other call.
  void lend(const std::function<void(http::Client&)>& call, const std::stop_token& stop);
  // For every later call; those in progress go on. Throws, and changes nothing, if either is unusable.
  void use(const http::TlsIdentity& identity, const std::string& trusted_pem);

 private:
  using Servers = std::shared_ptr<const std::vector<http::ClientOptions>>;  // The first is in use.
  struct Loan {
    std::unique_ptr<http::Client> client;
    Servers made_with;
    std::stop_token abandoned;
  };
  struct Spare {
    std::unique_ptr<http::Client> client;
    Clock::time_point since = Clock::now();
  };

  Loan borrow();
  void give_back(Loan loan);
  void move_on(const Loan& failed);

  const Clock::duration longest_spare_;
  std::mutex mutex_;
  Servers servers_;
  std::stop_source abandon_;  // For the calls to the server in use.
  std::vector<Spare> idle_;   // The last is the likeliest to need no handshake.
};

}  // namespace trimus::worker
