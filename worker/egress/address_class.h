#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "shared/net/address_class.h"
#include "worker/settings/egress_config.h"

// Pure functions that say which addresses the gateway may dial.
namespace trimus::worker {

// A private address needs a rule that allows private addresses, and the host's `private_ranges`. Only a pin
// leads to a forbidden one, which here includes the gateway's synthetic addresses and the host's own.
AddressClass classify(const IpAddress& address, const IpRange& synthetic_range,
                      const std::vector<IpAddress>& own_addresses);

// The denial reason for a name that resolved to `address`, or nothing if it may be dialled.
std::optional<std::string_view> address_refusal(const IpAddress& address, bool rule_allows_private,
                                                const EgressConfig& config,
                                                const std::vector<IpAddress>& own_addresses);

// The same for a name that a proxy will resolve, and whose addresses this host cannot find out.
std::optional<std::string_view> name_refusal(const Hostname& name, bool rule_allows_private,
                                             const EgressConfig& config);

}  // namespace trimus::worker
