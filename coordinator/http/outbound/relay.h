#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "shared/http/acceptor.h"
#include "shared/http/connection.h"

namespace trimus::http {

// Lets a browser that does not know a private CA reach a server that has one. It listens in plain HTTP on
// loopback, and carries each connection's bytes over TLS that it verifies. It holds no credential, so other
// accounts on the host gain nothing by it.
class Relay {
 public:
  // Serves at once. Throws InvalidInput unless `listen` is on loopback. When a server cannot be reached, it
  // moves on to the next.
  Relay(const Endpoint& listen, const Url& server, const std::string& trusted_pem,
        const std::vector<Url>& fallbacks = {});

  // `http://HOST:PORT`
  std::string origin() const;

 private:
  void serve(int browser, const std::function<void()>& admit);
  // Throws Error if no server can be reached.
  std::unique_ptr<Socket> connect();

  const std::string host_;
  std::vector<Url> servers_;
  std::atomic<std::size_t> in_use_ = 0;
  const ConnectionOptions options_;
  Acceptor acceptor_;  // Last, so that its threads end before the rest goes.
};

}  // namespace trimus::http
