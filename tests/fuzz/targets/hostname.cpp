// Names, addresses and egress rules, as they come off the wire and as people type them.
#include "shared/net/hostname.h"

#include <arpa/inet.h>

#include "coordinator/client/rule_input.h"
#include "shared/net/endpoint.h"
#include "shared/net/ip_address.h"
#include "tests/fuzz/targets/checks.h"
#include "tests/fuzz/targets/targets.h"

namespace trimus::fuzz {
namespace {

void check_name(const Hostname& name) {
  const std::string& text = name.str();
  require(
      text.size() <= 253 && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == text.npos,
      "a name is short, lowercase ASCII");
  for (const std::string& label : split(text, '.'))
    require(!label.empty() && label.size() <= 63, "each label fits in a DNS question");
  in_addr address{};
  require(::inet_aton(text.c_str(), &address) == 0, "the C library takes no name for an address");
  require(Hostname::parse(to_upper(text) + ".") == name && Hostname::parse_typed(" " + text) == name,
          "case, a final dot and stray spaces make no other name");
}

void check_rule(const EgressRule& rule) {
  check_name(rule.host);
  require(EgressRule::parse(rule.str()) == rule, "a rule's text gives the rule back");
  require(rule.port != 0, "no rule is for port 0");
  const RuleSet rules({rule});
  const std::uint16_t port = rule.ports().front();
  require(rules.match(rule.host, port).has_value() != rule.wildcard,
          "only an exact rule covers its own host");
  if (const auto below = accepted([&] { return Hostname::parse("a." + rule.host.str()); }))
    require(rules.match(*below, port).has_value() == rule.wildcard, "only a wildcard covers a subdomain");
  if (const auto lookalike = accepted([&] { return Hostname::parse("a" + rule.host.str()); }))
    require(rules.ports_for(*lookalike).empty(), "no rule covers a name that merely ends like its host");
}

void check_names(std::string_view input) {
  if (const auto name = accepted([&] { return Hostname::parse(input); })) {
    check_name(*name);
    require(to_lower(input) == name->str() + (input.ends_with('.') ? "." : ""),
            "no byte of a name on the wire is ignored");
  }
  if (const auto name = accepted([&] { return Hostname::parse_typed(input); })) check_name(*name);
}

void check_rules(std::string_view input) {
  if (const auto rule = accepted([&] { return EgressRule::parse(input); })) check_rule(*rule);
  if (const auto rule = accepted([&] { return cli::parse_rule_or_url(input); })) check_rule(*rule);
  if (const auto rules = accepted([&] { return cli::parse_rule_file("rules", input); }))
    std::ranges::for_each(*rules, check_rule);
}

void check_addresses(std::string_view input) {
  if (const auto endpoint = accepted([&] { return Endpoint::parse(input, 443); }))
    require(Endpoint::parse(endpoint->str()) == *endpoint, "an endpoint's text gives the endpoint back");
  if (const auto address = accepted([&] { return SocketAddress::parse(input, 53); }))
    require(SocketAddress::parse(address->str()) == *address, "an address's text gives the address back");
  if (const auto range = accepted([&] { return IpRange::parse(input); })) {
    require(range->contains(range->first) && IpRange::parse(range->str()).str() == range->str(),
            "a range holds its first address, and its text gives it back");
  }
}

}  // namespace

void hostname(std::string_view input) {
  check_names(input);
  check_rules(input);
  check_addresses(input);
}

}  // namespace trimus::fuzz
