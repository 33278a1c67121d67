#pragma once

#include <optional>

#include "shared/net/ip_address.h"

namespace trimus {

enum class AddressClass {
  public_address,
  private_address,  // On somebody's own network.
  forbidden,        // This host, link-local, a cloud's metadata service, multicast or reserved.
};

// By the block that holds the address, and the block of any IPv4 address inside it.
AddressClass classify(const IpAddress& address);

// In 127.0.0.0/8, or ::1.
bool is_loopback(const IpAddress& address);

// The IPv4 address at which a translator or tunnel would deliver.
std::optional<IpAddress> embedded_ipv4(const IpAddress& address);

}  // namespace trimus
