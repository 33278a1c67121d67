#pragma once

#include <optional>
#include <string>

#include "shared/net/endpoint.h"
#include "shared/os/environment.h"

namespace trimus::http {

// An HTTP proxy that tunnels with CONNECT.
struct Proxy {
  Endpoint endpoint;
  std::string login;  // `user:password`, or empty.
};

// What HTTPS_PROXY and NO_PROXY, in either case, say about a TLS server. Loopback never uses a proxy. Throws
// InvalidInput, which does not repeat the variable's value.
std::optional<Proxy> proxy_for(const Endpoint& server, const Environment& environment);

}  // namespace trimus::http
