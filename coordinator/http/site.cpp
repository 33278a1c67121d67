#include "coordinator/http/site.h"

#include "shared/http/loopback.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// Empty if the header is missing or malformed.
std::string requested_host(const http::Request& request) {
  try {
    return Endpoint::parse(request.header("Host"), 0).host;
  } catch (const InvalidInput&) {
    return {};
  }
}

bool is_own_origin(const Site& site, const http::Request& request, const std::string& origin) {
  const std::string authority = to_lower(request.header("Host"));
  if (origin == "https://" + authority) return site.listener != Listener::loopback;
  // The relay of `trimus console` brings plain HTTP from its own loopback to the private listener.
  return origin == "http://" + authority && http::is_loopback(requested_host(request));
}

}  // namespace

void check_host(const Site& site, const http::Request& request) {
  const std::string host = requested_host(request);
  if (site.hosts.contains(host)) return;
  if (site.listener != Listener::public_certificate && http::is_loopback(host)) return;
  throw http::Error(421, "wrong_host",
                    "this coordinator does not go by the name " + quote(request.header("Host")) +
                        " here; use the link that `trimus console` prints");
}

void check_same_origin(const Site& site, const http::Request& request, bool is_write) {
  check_host(site, request);
  const std::string origin = to_lower(request.header("Origin"));
  const std::string relation = request.header("Sec-Fetch-Site");
  const bool origin_fits = origin.empty() ? !is_write : is_own_origin(site, request, origin);
  // `same-site` is not enough: every port of a host is one site.
  if (origin_fits && (relation.empty() || relation == "same-origin")) return;
  throw http::Error(403, "cross_site",
                    "a session serves only the console's own pages, and the Origin or Sec-Fetch-Site header "
                    "does not show this request to be from one; programs use a token");
}

std::map<std::string, std::string> inert_headers() {
  return {{"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox"},
          {"Cross-Origin-Resource-Policy", "same-origin"}};
}

}  // namespace trimus::coordinator
