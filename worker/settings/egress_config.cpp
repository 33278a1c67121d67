#include "worker/settings/egress_config.h"

#include "shared/net/endpoint.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

constexpr std::int64_t kLargestCap = 1'000'000;

IpRange parse_synthetic_range(std::string_view text) {
  const IpRange range = IpRange::parse(text);
  if (!range.first.is_ipv4() || range.prefix_bits < 8 || range.prefix_bits > 24)
    throw InvalidInput("must be an IPv4 range from /8 to /24, such as 198.18.0.0/16");
  for (const char* special : {"0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3"}) {
    if (IpRange::parse(special).contains(range.first))
      throw InvalidInput(std::string("must lie outside ") + special + "; use one such as 198.18.0.0/16");
  }
  return range;
}

Destination parse_destination(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos)
    throw InvalidInput("needs a port; write \"name:port\" = \"address:port\", with the quotes");
  return {Hostname::parse_typed(text.substr(0, colon)), parse_port(trim(text.substr(colon + 1)))};
}

std::map<Destination, SocketAddress> read_hosts(const Field& table) {
  std::map<Destination, SocketAddress> hosts;
  for (const auto& entry : table.entries()) {
    const Field& value = entry.second;
    const Destination destination = value.blamed([&] { return parse_destination(entry.first); });
    const SocketAddress address =
        value.parsed([&](std::string_view text) { return SocketAddress::parse(text, destination.port); });
    if (!hosts.emplace(destination, address).second)
      value.fail("pins " + destination.str() + " a second time");
  }
  return hosts;
}

void read_cap(const Field& table, std::string_view key, std::size_t& cap) {
  if (const auto field = table.find(key)) cap = static_cast<std::size_t>(field->integer(1, kLargestCap));
}

}  // namespace

EgressConfig EgressConfig::read(const Field& table) {
  table.allow_only({"resolvers", "private_ranges", "synthetic_range", "hosts", "max_connections",
                    "connections_per_second", "lookups_per_second", "max_names", "max_listeners",
                    "handshake_timeout"});
  EgressConfig config;
  if (const auto field = table.find("resolvers")) {
    for (const std::string& word : field->words())
      config.resolvers.push_back(field->blamed([&] { return SocketAddress::parse(word, 53); }));
  }
  if (const auto field = table.find("private_ranges")) {
    for (const std::string& word : field->words())
      config.private_ranges.push_back(field->blamed([&] { return IpRange::parse(word); }));
  }
  if (const auto field = table.find("synthetic_range"))
    config.synthetic_range = field->parsed(parse_synthetic_range);
  config.hosts = read_hosts(table.section("hosts"));
  read_cap(table, "max_connections", config.max_connections);
  read_cap(table, "connections_per_second", config.connections_per_second);
  read_cap(table, "lookups_per_second", config.lookups_per_second);
  read_cap(table, "max_names", config.max_names);
  read_cap(table, "max_listeners", config.max_listeners);
  if (const auto field = table.find("handshake_timeout")) {
    config.handshake_timeout = field->duration();
    if (config.handshake_timeout < std::chrono::seconds(1) ||
        config.handshake_timeout > std::chrono::hours(24))
      field->fail("must be from 1s to 24h");
  }
  return config;
}

}  // namespace trimus::worker
