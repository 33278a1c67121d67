#include "worker/egress/address_class.h"

#include <algorithm>

#include "shared/model/denial.h"
#include "shared/net/name_class.h"

namespace trimus::worker {

AddressClass classify(const IpAddress& address, const IpRange& synthetic_range,
                      const std::vector<IpAddress>& own_addresses) {
  if (synthetic_range.contains(address) || std::ranges::count(own_addresses, address) > 0)
    return AddressClass::forbidden;
  const std::optional<IpAddress> inner = embedded_ipv4(address);
  if (inner && classify(*inner, synthetic_range, own_addresses) == AddressClass::forbidden)
    return AddressClass::forbidden;
  return trimus::classify(address);
}

std::optional<std::string_view> address_refusal(const IpAddress& address, bool rule_allows_private,
                                                const EgressConfig& config,
                                                const std::vector<IpAddress>& own_addresses) {
  const auto holds_address = [&](const IpRange& range) { return range.contains(address); };
  if (std::ranges::any_of(config.bridge_subnets, holds_address)) return denial_reason::kForbiddenAddress;
  const AddressClass kind = classify(address, config.synthetic_range, own_addresses);
  if (kind == AddressClass::public_address) return std::nullopt;
  if (kind == AddressClass::forbidden) return denial_reason::kForbiddenAddress;
  if (rule_allows_private && std::ranges::any_of(config.private_ranges, holds_address)) return std::nullopt;
  return denial_reason::kPrivateAddress;
}

std::optional<std::string_view> name_refusal(const Hostname& name, bool rule_allows_private,
                                             const EgressConfig& config) {
  const AddressClass kind = classify_name(name.str());
  if (kind == AddressClass::public_address) return std::nullopt;
  if (kind == AddressClass::forbidden) return denial_reason::kForbiddenAddress;
  if (rule_allows_private && !config.private_ranges.empty()) return std::nullopt;
  return denial_reason::kPrivateAddress;
}

}  // namespace trimus::worker
