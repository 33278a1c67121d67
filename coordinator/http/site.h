#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "coordinator/http/server/server.h"

// What a listener knows about the browsers that it serves, and the guards that follow from it.
namespace trimus::coordinator {

enum class Listener {
  private_ca,          // Serves everything.
  loopback,            // Plain HTTP: the console, and the routes that take a token.
  public_certificate,  // The same, and A2A.
};

struct Site {
  Listener listener = Listener::private_ca;
  // The names in its certificate. Loopback's need no listing, but are not the public listener's.
  std::set<std::string> hosts;
  std::chrono::seconds session_lifetime{};
  // Where links can lead: the origins of the coordinator's other listeners.
  std::optional<std::string> public_origin;
  std::optional<std::string> loopback_origin;
};

// Throws a 421 unless the Host header names this site, which defeats DNS rebinding. Any port will do, since
// tunnels and address translation change it.
void check_host(const Site& site, const http::Request& request);

// Also throws a 403 if another origin's page made the request. A write must say where it comes from.
void check_same_origin(const Site& site, const http::Request& request, bool is_write);

// For every reply. Should a browser be led to one, it is inert, and no other site can embed it.
std::map<std::string, std::string> inert_headers();

}  // namespace trimus::coordinator
