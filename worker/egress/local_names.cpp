#include "worker/egress/local_names.h"

#include <algorithm>

#include "shared/net/name_class.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

// As in a sandbox's /etc/hosts.
constexpr std::string_view kOwnHostname = "sandbox";
constexpr const char* kOwnAddress = "127.0.1.1";

bool is_hex(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// None if the name is not a local one.
std::vector<IpAddress> local_addresses(const RunContext& run, const std::string& name) {
  constexpr std::size_t kShortIdDigits = 12;
  if (name == kOwnHostname) return {IpAddress::parse(kOwnAddress)};
  // The engine names a container after its id, which it chooses only after the run has its address.
  if (run.container_address && name.size() == kShortIdDigits && is_hex(name)) return {*run.container_address};
  if (!is_loopback_name(name)) return {};
  if (name == "ip6-localhost" || name == "ip6-loopback") return {IpAddress::parse("::1")};
  return {IpAddress::parse("127.0.0.1"), IpAddress::parse("::1")};
}

// The address that a name beneath in-addr.arpa or ip6.arpa spells backwards.
std::optional<IpAddress> reversed_address(const std::string& name) {
  constexpr std::size_t kIpv6Digits = 32;
  std::vector<std::string> parts = split(name, '.');
  parts.resize(parts.size() - 2);
  std::ranges::reverse(parts);
  if (name.ends_with(".in-addr.arpa")) return IpAddress::try_parse(join(parts, "."));
  const std::string digits = join(parts, "");
  if (parts.size() != kIpv6Digits || digits.size() != kIpv6Digits || !is_hex(digits)) return std::nullopt;
  return IpAddress::from_bytes(from_hex(digits));
}

std::optional<std::string> name_of(const RunContext& run, const IpAddress& address) {
  if (address == IpAddress::parse(kOwnAddress)) return std::string(kOwnHostname);
  if (is_loopback(address)) return "localhost";
  const std::optional<Hostname> given = run.names.name_at(address);
  return given ? std::optional(given->str()) : std::nullopt;
}

}  // namespace

std::optional<std::string> answer_locally(const RunContext& run, const dns::Query& query,
                                          const Hostname& name) {
  const auto asks_for = [&](std::uint16_t type) {
    return query.type == type && query.record_class == dns::kClassInternet;
  };
  if (name.str().ends_with(".in-addr.arpa") || name.str().ends_with(".ip6.arpa")) {
    const std::optional<IpAddress> address = reversed_address(name.str());
    const std::optional<std::string> found = address ? name_of(run, *address) : std::nullopt;
    if (!found) return query.reply(dns::Status::no_such_name);
    return asks_for(dns::kTypePtr) ? query.reply_with_name(split(*found, '.')) : query.reply(dns::Status::ok);
  }
  const std::vector<IpAddress> addresses = local_addresses(run, name.str());
  if (addresses.empty()) return std::nullopt;
  for (const IpAddress& address : addresses) {
    if (asks_for(address.is_ipv4() ? dns::kTypeA : dns::kTypeAaaa))
      return query.reply(dns::Status::ok, address);
  }
  return query.reply(dns::Status::ok);
}

}  // namespace trimus::worker
