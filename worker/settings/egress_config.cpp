#include "worker/settings/egress_config.h"

#include "shared/net/endpoint.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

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

std::size_t read_cap(const Field& field) { return static_cast<std::size_t>(field.integer(1, 1'000'000)); }

}  // namespace

SettingsTable<EgressConfig> EgressConfig::table() {
  return {
      {"resolvers", "those in /etc/resolv.conf", "The DNS servers to ask. See [egress](egress.md)",
       [](auto& f, auto& c) {
         for (const std::string& word : f.words())
           c.resolvers.push_back(f.blamed([&] { return SocketAddress::parse(word, 53); }));
       }},
      {"private_ranges", "", "The addresses where a `--private` rule may lead",
       [](auto& f, auto& c) {
         for (const std::string& word : f.words())
           c.private_ranges.push_back(f.blamed([&] { return IpRange::parse(word); }));
       }},
      {"synthetic_range", "198.18.0.0/16", "The addresses given to runs: IPv4, from /8 to /24",
       [](auto& f, auto& c) { c.synthetic_range = f.parsed(parse_synthetic_range); }},
      {"hosts", "", R"(`"name:port" = "address[:port]"`, dialled with no lookup and no address check)",
       [](auto& f, auto& c) { c.hosts = read_hosts(f); }},
      {"max_connections", "512", "A run's open connections. Further ones are reset",
       [](auto& f, auto& c) { c.max_connections = read_cap(f); }},
      {"connections_per_second", "1000", "A run's new connections. Further ones are reset",
       [](auto& f, auto& c) { c.connections_per_second = read_cap(f); }},
      {"lookups_per_second", "2000", "A run's DNS queries. Further ones wait, for up to 4 s",
       [](auto& f, auto& c) { c.lookups_per_second = read_cap(f); }},
      {"max_names", "16384", "The allowed names that a run may look up. A further one gets REFUSED",
       [](auto& f, auto& c) { c.max_names = read_cap(f); }},
      {"max_listeners", "256", "A run's pairs of name and port, other than 80 and 443",
       [](auto& f, auto& c) { c.max_listeners = read_cap(f); }},
      {"handshake_timeout", "60s",
       "For a connection to be checked and dialled, and for an idle DNS connection",
       [](auto& f, auto& c) {
         c.handshake_timeout = f.duration();
         if (c.handshake_timeout < std::chrono::seconds(1) || c.handshake_timeout > std::chrono::hours(24))
           f.fail("must be from 1s to 24h");
       }},
  };
}

}  // namespace trimus::worker
