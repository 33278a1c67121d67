#include "coordinator/http/outbound/outbound_consent.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "shared/base/invalid_input.h"
#include "shared/net/address_class.h"
#include "shared/net/name_class.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

bool is_one_address(const ConsentedTarget& target) {
  const auto* range = std::get_if<IpRange>(&target.place);
  return range != nullptr && range->prefix_bits == range->first.bytes().size() * 8;
}

bool covers(const ConsentedTarget& target, const Endpoint& server, const std::optional<IpAddress>& address) {
  if (target.port && *target.port != server.port) return false;
  const auto* range = std::get_if<IpRange>(&target.place);
  return range != nullptr ? address && range->contains(*address)
                          : std::get<std::string>(target.place) == server.host;
}

// Loopback counts as private.
AddressClass class_of(const Endpoint& server, const std::optional<IpAddress>& address) {
  if (address ? is_loopback(*address) : is_loopback_name(server.host)) return AddressClass::private_address;
  return address ? classify(*address) : classify_name(server.host);
}

std::optional<std::string> refusal_of(const OutboundConsent& consent, const Endpoint& server,
                                      const std::optional<IpAddress>& address, bool uses_tls) {
  const auto names_it = [&](const ConsentedTarget& target) { return covers(target, server, address); };
  const auto names_it_alone = [&](const ConsentedTarget& target) {
    return is_one_address(target) && names_it(target);
  };
  const AddressClass kind = class_of(server, address);
  if (kind == AddressClass::forbidden && std::ranges::none_of(consent.private_targets, names_it_alone)) {
    return "its address is link-local, reserved or that of a cloud's metadata service; use another";
  }

  std::vector<std::string> causes;
  std::vector<std::string> flags;
  if (kind == AddressClass::private_address && std::ranges::none_of(consent.private_targets, names_it)) {
    causes.emplace_back("its address is private");
    flags.push_back("--allow-private " + server.str());
  }
  if (!uses_tls && std::ranges::none_of(consent.plain_http, names_it)) {
    causes.emplace_back("plain HTTP is not encrypted");
    flags.push_back("--allow-http " + server.str());
  }
  if (causes.empty()) return std::nullopt;
  return fmt::format("{}; to consent, the operator starts the coordinator with `{}`", join(causes, ", and "),
                     join(flags, " "));
}

}  // namespace

ConsentedTarget ConsentedTarget::parse(std::string_view text) {
  text = trim(text);
  // These would pass for names, and consent to nothing.
  constexpr std::array<std::string_view, 8> kSwitches{"true", "false", "yes", "no",
                                                      "on",   "off",   "all", "any"};
  if (text.find("://") != text.npos || text.find('*') != text.npos ||
      std::ranges::count(kSwitches, to_lower(text)) > 0) {
    throw InvalidInput(quote(text) + " must be a host, HOST:PORT or a range such as 10.0.0.0/8");
  }
  if (text.find('/') != text.npos) return {.place = IpRange::parse(text)};
  const Endpoint endpoint = Endpoint::parse(text, 0);
  if (Endpoint::parse(text, 1).port == 0)
    throw InvalidInput(quote(text) + " needs a port from 1 to 65535, or none");
  ConsentedTarget target{.place = endpoint.host};
  if (IpAddress::try_parse(endpoint.host)) target.place = IpRange::parse(endpoint.host);
  if (endpoint.port != 0) target.port = endpoint.port;
  return target;
}

std::optional<std::string> outbound_refusal(const OutboundConsent& consent, const Endpoint& server,
                                            const IpAddress& address, bool uses_tls) {
  return refusal_of(consent, server, address, uses_tls);
}

std::optional<std::string> proxied_refusal(const OutboundConsent& consent, const Endpoint& server,
                                           const std::vector<IpAddress>& addresses, bool uses_tls) {
  if (addresses.empty()) return refusal_of(consent, server, std::nullopt, uses_tls);
  for (const IpAddress& address : addresses) {
    if (auto refusal = refusal_of(consent, server, address, uses_tls)) return refusal;
  }
  return std::nullopt;
}

}  // namespace trimus
