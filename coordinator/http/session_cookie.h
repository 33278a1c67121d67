#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "coordinator/http/server/server.h"

namespace trimus::coordinator {

inline constexpr const char* kSessionKeyHeader = "X-Trimus-Session-Key";

// A session's secret, in two halves that are useless apart. Scripts cannot read the cookie, but browsers send
// it to every port of the host. The key, which the page keeps, is known to its own port alone.
struct SessionSecret {
  std::string cookie;
  std::string key;

  static SessionSecret generate();
  // Nothing unless the request has both.
  static std::optional<SessionSecret> presented_by(const http::Request& request);
  std::string whole() const { return cookie + ";" + key; }
};

// The Set-Cookie header in reply to a write whose Origin has been checked. With no lifetime, it removes one.
std::string set_cookie(const http::Request& request, const std::string& value, std::chrono::seconds lifetime);

}  // namespace trimus::coordinator
