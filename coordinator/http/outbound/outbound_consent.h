#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "shared/net/endpoint.h"
#include "shared/net/ip_address.h"

namespace trimus {

// Destinations that an operator names: a range, or a host or an address with or without a port.
struct ConsentedTarget {
  std::variant<IpRange, std::string> place;
  std::optional<std::uint16_t> port;  // Nothing stands for any.

  // "10.0.0.0/8", "127.0.0.1:8000", "[fd00::1]:443" or "llm.internal". Throws InvalidInput.
  static ConsentedTarget parse(std::string_view text);
};

// Where the coordinator may call beyond public addresses over TLS, which need no consent.
struct OutboundConsent {
  std::vector<ConsentedTarget> private_targets;  // Loopback counts as private.
  std::vector<ConsentedTarget> plain_http;
};

// Why `server`, whose host stands for `address`, may not be dialled there, and the remedy; or nothing if it
// may. Only an entry that is that very address opens a link-local, metadata or reserved one.
std::optional<std::string> outbound_refusal(const OutboundConsent& consent, const Endpoint& server,
                                            const IpAddress& address, bool uses_tls);

// The same for a call through a proxy, which may choose any of `addresses`. With none, the name alone is
// judged.
std::optional<std::string> proxied_refusal(const OutboundConsent& consent, const Endpoint& server,
                                           const std::vector<IpAddress>& addresses, bool uses_tls);

}  // namespace trimus
