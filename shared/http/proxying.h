#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "shared/http/proxy.h"

// What the HTTP client and the worker's gateway have in common when they speak to a proxy.
namespace trimus::http {

// How long a server's name is looked up, only to judge its addresses, before the proxy is left to resolve it.
// The resolvers of a host behind a proxy may never answer for outside names.
inline constexpr std::chrono::seconds kLookupPatienceBehindProxy{2};

// Just the variables that proxy_for and plain_proxy_for read.
Environment proxy_variables(const Environment& environment);

// As proxy_for, for plain HTTP and by HTTP_PROXY.
std::optional<Proxy> plain_proxy_for(const Endpoint& server, const Environment& environment);

// The whole header line, or nothing if the proxy has no login.
std::string authorization_line(const Proxy& proxy);
std::string tunnel_request(const Proxy& proxy, const Endpoint& server);

// "answered 403", perhaps with advice. It has only the status, since a proxy's page may repeat the login.
std::string describe_proxy_refusal(std::string_view status);

}  // namespace trimus::http
