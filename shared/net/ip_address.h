#pragma once

#include <sys/socket.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The parsers throw InvalidInput.
namespace trimus {

// An IPv4-mapped IPv6 address stays IPv6: it equals no IPv4 address and lies in no IPv4 range.
class IpAddress {
 public:
  IpAddress() = default;  // 0.0.0.0
  static IpAddress parse(std::string_view text);
  // Nothing unless the text is exactly an address.
  static std::optional<IpAddress> try_parse(const std::string& text);
  // 4 or 16 bytes, in network order.
  static IpAddress from_bytes(std::string_view bytes);
  static IpAddress from_number(std::uint32_t ipv4);

  bool is_ipv4() const { return size_ == 4; }
  std::string_view bytes() const { return {bytes_.data(), size_}; }
  // Of an IPv4 address.
  std::uint32_t number() const;
  std::string str() const;
  auto operator<=>(const IpAddress&) const = default;

 private:
  std::uint8_t size_ = 4;
  std::array<char, 16> bytes_{};
};

// Asks the system's resolver, and blocks. Throws InvalidInput with only the resolver's words.
std::vector<IpAddress> resolve_host(const std::string& host);

struct IpRange {
  IpAddress first;
  unsigned prefix_bits = 0;

  // "10.0.0.0/8", "fd00::/8", or a single address.
  static IpRange parse(std::string_view text);
  bool contains(const IpAddress& address) const;
  std::string str() const { return first.str() + "/" + std::to_string(prefix_bits); }
};

struct SocketAddress {
  IpAddress address;
  std::uint16_t port = 0;

  // "10.0.0.1:53" or "[fd00::1]:53". With a default, the port may be left out.
  static SocketAddress parse(std::string_view text, std::optional<std::uint16_t> default_port = {});
  // Nothing for a family other than IPv4 and IPv6.
  static std::optional<SocketAddress> from_native(const sockaddr& native);
  sockaddr_storage to_native() const;
  std::string str() const;
  auto operator<=>(const SocketAddress&) const = default;
};

}  // namespace trimus
