#include "shared/net/endpoint.h"

#include "shared/base/invalid_input.h"
#include "shared/net/hostname.h"
#include "shared/net/ip_address.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus {
namespace {

std::uint16_t port_from(std::string_view text, int lowest) {
  try {
    return static_cast<std::uint16_t>(parse_integer(text, lowest, 65535));
  } catch (const InvalidInput& error) {
    throw InvalidInput(std::string("the port ") + error.what());
  }
}

}  // namespace

std::uint16_t parse_port(std::string_view text) { return port_from(text, 1); }

Endpoint Endpoint::parse(std::string_view text, std::optional<std::uint16_t> default_port) {
  text = trim(text);
  std::string host = to_lower(text);
  std::optional<std::uint16_t> port = default_port;
  const auto colon = host.rfind(':');
  if (colon != host.npos && !host.ends_with(']') && !IpAddress::try_parse(host)) {
    port = port_from(host.substr(colon + 1), 0);
    host.resize(colon);
  }
  if (!port) throw InvalidInput(quote(text) + " has no port; write HOST:PORT, or [ADDRESS]:PORT for IPv6");

  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!IpAddress::try_parse(host)) host = Hostname::parse_typed(host).str();
  return {host, *port};
}

std::string Endpoint::str() const {
  return (host.find(':') == host.npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

}  // namespace trimus
