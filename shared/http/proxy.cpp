#include "shared/http/proxy.h"

#include <arpa/inet.h>
#include <httplib.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "shared/base/invalid_input.h"
#include "shared/http/loopback.h"
#include "shared/net/url_parts.h"
#include "shared/text/strings.h"

namespace trimus::http {
namespace {

std::optional<std::string> in_either_case(const Environment& environment, std::string_view name) {
  const auto lower = variable(environment, to_lower(name));
  return lower ? lower : variable(environment, name);
}

// `range` is an address, perhaps with a prefix length. Names are not resolved.
bool is_in_range(const std::string& host, std::string_view range) {
  const int family = host.find(':') == host.npos ? AF_INET : AF_INET6;
  const std::size_t width = family == AF_INET ? 32 : 128;
  const std::vector<std::string> parts = split(range, '/');
  std::size_t length = width;
  if (parts.size() > 1) std::from_chars(parts[1].data(), parts[1].data() + parts[1].size(), length);
  std::array<unsigned char, sizeof(in6_addr)> address{};
  std::array<unsigned char, sizeof(in6_addr)> network{};
  if (length > width || ::inet_pton(family, host.c_str(), address.data()) != 1 ||
      ::inet_pton(family, parts[0].c_str(), network.data()) != 1) {
    return false;
  }
  for (std::size_t bit = 0; bit < length; ++bit) {
    if (((address.at(bit / 8) ^ network.at(bit / 8)) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool exempts(std::string_view entry, const Endpoint& endpoint) {
  if (entry == "*" || is_in_range(endpoint.host, entry)) return true;
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  if (entry.starts_with('.')) entry.remove_prefix(1);
  const std::string suffix = "." + to_lower(entry);
  return ("." + endpoint.host).ends_with(suffix) || ("." + endpoint.str()).ends_with(suffix);
}

Proxy parse_proxy(std::string_view rest) {
  if (to_lower(rest).starts_with("http://")) rest.remove_prefix(7);
  if (rest.find("://") != rest.npos) throw InvalidInput("unknown scheme");
  Proxy proxy;
  // No path may follow, so the last @ ends the login even if that is not percent-encoded, as in DOMAIN\user.
  if (const std::size_t at = rest.rfind('@'); at != rest.npos) {
    const std::string login(rest.substr(0, at));
    const std::size_t colon = login.find(':');
    proxy.user = httplib::decode_uri_component(login.substr(0, colon));
    if (colon != login.npos) proxy.password = httplib::decode_uri_component(login.substr(colon + 1));
    rest.remove_prefix(at + 1);
  }
  const UrlParts url = UrlParts::parse("http://" + std::string(rest));
  if (!url.ends_at_host()) throw InvalidInput("more than a host and port");
  proxy.endpoint = url.endpoint();
  return proxy;
}

}  // namespace

std::optional<Proxy> proxy_for(const Endpoint& server, const Environment& environment) {
  const auto setting = in_either_case(environment, "HTTPS_PROXY");
  if (!setting || is_loopback(server.host)) return std::nullopt;
  if (std::ranges::any_of(split_list(in_either_case(environment, "NO_PROXY").value_or("")),
                          [&](const std::string& entry) { return exempts(entry, server); })) {
    return std::nullopt;
  }
  try {
    return parse_proxy(*setting);
  } catch (const InvalidInput&) {
    throw InvalidInput("the worker's HTTPS_PROXY must look like http://[USER:PASSWORD@]HOST:PORT");
  }
}

}  // namespace trimus::http
