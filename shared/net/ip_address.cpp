#include "shared/net/ip_address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "shared/base/invalid_input.h"
#include "shared/net/endpoint.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus {
namespace {

bool bit(const IpAddress& address, std::size_t index) {
  const unsigned byte = static_cast<unsigned char>(address.bytes()[index / 8]);
  return (byte & (0x80U >> (index % 8))) != 0;
}

template <class Native>
IpAddress address_of(const Native& native) {
  return IpAddress::from_bytes({reinterpret_cast<const char*>(&native), sizeof native});
}

}  // namespace

std::optional<IpAddress> IpAddress::try_parse(const std::string& text) {
  if (text.find('\0') != std::string::npos) return std::nullopt;
  if (in_addr ipv4{}; ::inet_pton(AF_INET, text.c_str(), &ipv4) == 1) return address_of(ipv4);
  if (in6_addr ipv6{}; ::inet_pton(AF_INET6, text.c_str(), &ipv6) == 1) return address_of(ipv6);
  return std::nullopt;
}

IpAddress IpAddress::parse(std::string_view text) {
  if (const auto address = try_parse(std::string(trim(text)))) return *address;
  throw InvalidInput(quote(text) + " is not an IP address; write one such as 10.0.0.1 or fd00::1");
}

IpAddress IpAddress::from_bytes(std::string_view bytes) {
  if (bytes.size() != 4 && bytes.size() != 16) throw InvalidInput("an IP address has 4 or 16 bytes");
  IpAddress address;
  address.size_ = static_cast<std::uint8_t>(bytes.size());
  std::ranges::copy(bytes, address.bytes_.begin());
  return address;
}

IpAddress IpAddress::from_number(std::uint32_t ipv4) { return address_of(htonl(ipv4)); }

std::uint32_t IpAddress::number() const {
  std::uint32_t network_order = 0;
  std::memcpy(&network_order, bytes_.data(), sizeof network_order);
  return ntohl(network_order);
}

std::string IpAddress::str() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(is_ipv4() ? AF_INET : AF_INET6, bytes_.data(), text.data(), text.size());
}

std::vector<IpAddress> resolve_host(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), nullptr, &hints, &first))
    throw InvalidInput(to_lower(::gai_strerror(error)));
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(first, ::freeaddrinfo);
  std::vector<IpAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (const auto found = SocketAddress::from_native(*entry->ai_addr)) addresses.push_back(found->address);
  }
  return addresses;
}

IpRange IpRange::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const IpAddress first = IpAddress::parse(text.substr(0, slash));
  const unsigned width = first.is_ipv4() ? 32 : 128;
  if (slash == std::string_view::npos) return {first, width};
  const auto prefix_bits = static_cast<unsigned>(parse_integer(text.substr(slash + 1), 0, width));
  for (unsigned index = prefix_bits; index < width; ++index) {
    if (bit(first, index))
      throw InvalidInput(quote(text) + " has bits set past its prefix; write the range's first address");
  }
  return {first, prefix_bits};
}

bool IpRange::contains(const IpAddress& address) const {
  if (address.is_ipv4() != first.is_ipv4()) return false;
  for (unsigned index = 0; index < prefix_bits; ++index) {
    if (bit(address, index) != bit(first, index)) return false;
  }
  return true;
}

SocketAddress SocketAddress::parse(std::string_view text, std::optional<std::uint16_t> default_port) {
  const bool bare_ipv6 = std::ranges::count(text, ':') > 1 && text.find('[') == std::string_view::npos;
  if (bare_ipv6 && default_port) return {IpAddress::parse(text), *default_port};
  const Endpoint endpoint = Endpoint::parse(text, default_port);
  if (endpoint.port == 0) throw InvalidInput(quote(text) + " needs a port from 1 to 65535");
  return {IpAddress::parse(endpoint.host), endpoint.port};
}

std::optional<SocketAddress> SocketAddress::from_native(const sockaddr& native) {
  if (native.sa_family == AF_INET) {
    const auto& ipv4 = reinterpret_cast<const sockaddr_in&>(native);
    return SocketAddress{address_of(ipv4.sin_addr), ntohs(ipv4.sin_port)};
  }
  if (native.sa_family == AF_INET6) {
    const auto& ipv6 = reinterpret_cast<const sockaddr_in6&>(native);
    return SocketAddress{address_of(ipv6.sin6_addr), ntohs(ipv6.sin6_port)};
  }
  return std::nullopt;
}

sockaddr_storage SocketAddress::to_native() const {
  sockaddr_storage native{};
  if (address.is_ipv4()) {
    const sockaddr_in ipv4{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address.number())}};
    std::memcpy(&native, &ipv4, sizeof ipv4);
  } else {
    sockaddr_in6 ipv6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
    std::memcpy(&ipv6.sin6_addr, address.bytes().data(), sizeof ipv6.sin6_addr);
    std::memcpy(&native, &ipv6, sizeof ipv6);
  }
  return native;
}

std::string SocketAddress::str() const { return Endpoint{address.str(), port}.str(); }

}  // namespace trimus
