#include "shared/net/address_class.h"

#include <algorithm>
#include <vector>

namespace trimus {
namespace {

struct Block {
  IpRange range;
  AddressClass kind;
};

// The first block that holds the address decides.
AddressClass class_by_block(const IpAddress& address) {
  using enum AddressClass;
  static const std::vector<Block> blocks = {
      // Cloud metadata services that are not link-local.
      {IpRange::parse("100.100.100.200"), forbidden},
      {IpRange::parse("168.63.129.16"), forbidden},
      {IpRange::parse("fd00:ec2::/32"), forbidden},
      {IpRange::parse("fd20:ce::254"), forbidden},

      {IpRange::parse("0.0.0.0/8"), forbidden},  // Linux takes 0.0.0.0 for this host.
      {IpRange::parse("127.0.0.0/8"), forbidden},
      {IpRange::parse("169.254.0.0/16"), forbidden},
      {IpRange::parse("192.0.0.0/24"), forbidden},  // Protocol assignments.
      {IpRange::parse("224.0.0.0/3"), forbidden},   // Multicast, reserved and broadcast.
      {IpRange::parse("10.0.0.0/8"), private_address},
      {IpRange::parse("172.16.0.0/12"), private_address},
      {IpRange::parse("192.168.0.0/16"), private_address},
      {IpRange::parse("100.64.0.0/10"), private_address},   // Carrier-grade NAT.
      {IpRange::parse("198.18.0.0/15"), private_address},   // Benchmarking.
      {IpRange::parse("192.88.99.0/24"), private_address},  // 6to4 relays.
      {IpRange::parse("192.0.2.0/24"), private_address},    // Documentation, as are the next two.
      {IpRange::parse("198.51.100.0/24"), private_address},
      {IpRange::parse("203.0.113.0/24"), private_address},
      {IpRange::parse("0.0.0.0/0"), public_address},

      {IpRange::parse("2001::/32"), forbidden},            // Teredo.
      {IpRange::parse("2001::/23"), private_address},      // Protocol assignments.
      {IpRange::parse("2001:db8::/32"), private_address},  // Documentation, as is the next.
      {IpRange::parse("3fff::/20"), private_address},
      {IpRange::parse("2002::/16"), private_address},     // 6to4.
      {IpRange::parse("64:ff9b::/96"), private_address},  // NAT64, as is the next.
      {IpRange::parse("64:ff9b:1::/48"), private_address},
      {IpRange::parse("fc00::/7"), private_address},   // Unique local.
      {IpRange::parse("fec0::/10"), private_address},  // Site-local.
      {IpRange::parse("2000::/3"), public_address},
  };
  const auto block = std::ranges::find_if(blocks, [&](const Block& b) { return b.range.contains(address); });
  // What remains of IPv6 includes loopback, link-local, multicast and IPv4-mapped addresses.
  return block == blocks.end() ? forbidden : block->kind;
}

}  // namespace

bool is_loopback(const IpAddress& address) {
  static const IpAddress ipv6 = IpAddress::parse("::1");
  return address.is_ipv4() ? address.bytes().front() == 127 : address == ipv6;
}

std::optional<IpAddress> embedded_ipv4(const IpAddress& address) {
  static const IpRange nat64 = IpRange::parse("64:ff9b::/32");
  static const IpRange six_to_four = IpRange::parse("2002::/16");
  if (nat64.contains(address)) return IpAddress::from_bytes(address.bytes().substr(12));
  if (six_to_four.contains(address)) return IpAddress::from_bytes(address.bytes().substr(2, 4));
  return std::nullopt;
}

AddressClass classify(const IpAddress& address) {
  const std::optional<IpAddress> inner = embedded_ipv4(address);
  if (inner && class_by_block(*inner) == AddressClass::forbidden) return AddressClass::forbidden;
  return class_by_block(address);
}

}  // namespace trimus
