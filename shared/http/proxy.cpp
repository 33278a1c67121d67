#include "shared/http/proxy.h"

#include <fmt/core.h>
#include <httplib.h>

#include <algorithm>

#include "shared/base/invalid_input.h"
#include "shared/http/loopback.h"
#include "shared/http/proxying.h"
#include "shared/net/ip_address.h"
#include "shared/net/url_parts.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::http {
namespace {

std::optional<std::string> in_either_case(const Environment& environment, std::string_view name) {
  const auto lower = variable(environment, to_lower(name));
  return lower ? lower : variable(environment, name);
}

// `range` is an address, perhaps with a prefix length, past which it may have bits set. Names are not
// resolved.
bool is_in_range(const std::string& host, std::string_view range) {
  const std::vector<std::string> parts = split(range, '/');
  try {
    const IpAddress first = IpAddress::parse(parts.at(0));
    const int width = first.is_ipv4() ? 32 : 128;
    const auto bits = static_cast<unsigned>(parts.size() > 1 ? parse_integer(parts[1], 0, width) : width);
    return IpRange{first, bits}.contains(IpAddress::parse(host));
  } catch (const InvalidInput&) {
    return false;
  }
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
    proxy.login = httplib::decode_uri_component(std::string(rest.substr(0, at)));
    if (at > 0 && rest.find(':') > at) proxy.login += ':';
    rest.remove_prefix(at + 1);
  }
  const UrlParts url = UrlParts::parse("http://" + std::string(rest));
  if (!url.ends_at_host()) throw InvalidInput("more than a host and port");
  proxy.endpoint = url.endpoint();
  return proxy;
}

std::optional<Proxy> proxy_named_by(std::string_view name, const Endpoint& server,
                                    const Environment& environment) {
  const auto setting = in_either_case(environment, name);
  if (!setting || is_loopback(server.host)) return std::nullopt;
  if (std::ranges::any_of(split_list(in_either_case(environment, "NO_PROXY").value_or("")),
                          [&](const std::string& entry) { return exempts(entry, server); })) {
    return std::nullopt;
  }
  try {
    return parse_proxy(*setting);
  } catch (const InvalidInput&) {
    throw InvalidInput(fmt::format("{} must look like http://[USER:PASSWORD@]HOST:PORT", name));
  }
}

}  // namespace

std::optional<Proxy> proxy_for(const Endpoint& server, const Environment& environment) {
  return proxy_named_by("HTTPS_PROXY", server, environment);
}

std::optional<Proxy> plain_proxy_for(const Endpoint& server, const Environment& environment) {
  return proxy_named_by("HTTP_PROXY", server, environment);
}

Environment proxy_variables(const Environment& environment) {
  Environment found;
  for (const char* name : {"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"}) {
    if (const auto value = in_either_case(environment, name)) found[name] = *value;
  }
  return found;
}

std::string authorization_line(const Proxy& proxy) {
  return proxy.login.empty() ? "" : "Proxy-Authorization: Basic " + to_base64(proxy.login) + "\r\n";
}

std::string tunnel_request(const Proxy& proxy, const Endpoint& server) {
  return fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", server.str(), authorization_line(proxy));
}

std::string describe_proxy_refusal(std::string_view status) {
  const char* advice = status == "407" ? "; check the user and password in HTTPS_PROXY or HTTP_PROXY" : "";
  return "answered " + printable(status) + advice;
}

}  // namespace trimus::http
