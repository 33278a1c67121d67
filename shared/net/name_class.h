#pragma once

#include <string_view>

#include "shared/net/address_class.h"

// What a name says by its form alone. The names are in lowercase, and may end in a dot.
namespace trimus {

// `localhost`, its subdomains, and the other names that hosts give their loopback.
bool is_loopback_name(std::string_view name);

// For a name whose address cannot be found out. One with a single label, or in a domain that is reserved for
// local networks, is private.
AddressClass classify_name(std::string_view name);

}  // namespace trimus
