#pragma once

#include <memory>
#include <string>

#include "shared/http/url.h"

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
  ~Relay();

  // `http://HOST:PORT`
  std::string origin() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace trimus::http
