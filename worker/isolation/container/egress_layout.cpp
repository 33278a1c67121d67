#include "worker/isolation/container/egress_layout.h"

#include <stdexcept>

#include "shared/base/invalid_input.h"
#include "shared/text/encoding.h"

namespace trimus::worker {
namespace {

std::uint32_t size_of(const IpRange& range) { return std::uint32_t{1} << (32 - range.prefix_bits); }

bool is_unicast(const IpAddress& address) {
  const std::uint32_t first_byte = address.number() >> 24U;
  return address.is_ipv4() && first_byte != 0 && first_byte != 127 && first_byte < 224;
}

}  // namespace

EgressLayout EgressLayout::of(const DockerConfig& config) {
  const IpRange& subnet = config.egress_subnet;
  const IpRange synthetic{subnet.first, subnet.prefix_bits + 1};
  const std::uint32_t middle = subnet.first.number() + size_of(synthetic);
  const IpAddress gateway = IpAddress::from_number(middle + 1);

  const IpAddress resolver = config.dns_default.value_or(gateway);
  const IpAddress broadcast = IpAddress::from_number(middle + size_of(synthetic) - 1);
  if (!is_unicast(resolver) || resolver == subnet.first || resolver == broadcast) {
    throw InvalidInput("containers cannot reach TRIMUS_EGRESS_DNS_DEFAULT, " + resolver.str() +
                       "; unset it, or give an address in " + subnet.str() + " such as " + gateway.str());
  }
  SocketAddress dns_listen = config.dns_listen.value_or(SocketAddress{});
  // The resolver serves no other interface, so it need not take the port on them.
  if (dns_listen.address == IpAddress()) dns_listen.address = gateway;
  if (!is_unicast(dns_listen.address)) {
    throw InvalidInput("containers cannot reach TRIMUS_EGRESS_DNS_ADDR, " + dns_listen.str() +
                       "; unset it, or give 0.0.0.0 or an IPv4 address of this host other than loopback");
  }
  return {.network = config.egress_network,
          // An interface's name has at most 15 characters.
          .bridge = "trimus-" + sha256_hex(config.egress_network).substr(0, 8),
          .subnet = subnet,
          .synthetic = synthetic,
          .containers = {IpAddress::from_number(middle), synthetic.prefix_bits},
          .gateway = gateway,
          .resolver = resolver,
          .dns_listen = dns_listen};
}

// From after the gateway to before the broadcast address.
AddressPool::AddressPool(const EgressLayout& layout)
    : first_(layout.gateway.number() + 1), size_(size_of(layout.containers) - 3), taken_{layout.resolver} {}

IpAddress AddressPool::take(const std::set<IpAddress>& in_use) {
  for (std::uint32_t tried = 0; tried < size_; ++tried) {
    const IpAddress address = IpAddress::from_number(first_ + next_);
    next_ = (next_ + 1) % size_;
    if (!in_use.contains(address) && taken_.insert(address).second) return address;
  }
  throw std::runtime_error(
      "the egress network has no free address; give docker.egress_subnet a larger range");
}

}  // namespace trimus::worker
