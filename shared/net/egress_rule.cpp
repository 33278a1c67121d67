#include "shared/net/egress_rule.h"

#include <libpsl.h>

#include <algorithm>
#include <memory>

#include "shared/base/invalid_input.h"
#include "shared/net/endpoint.h"
#include "shared/text/strings.h"

namespace trimus {

EgressRule EgressRule::parse(std::string_view text, bool allow_private) {
  std::string_view host = trim(text);
  const auto invalid = [&](const char* why) { return InvalidInput(quote(text) + " is not a rule: " + why); };
  if (host.find('/') != host.npos)
    throw invalid("write just the host, as in example.com or example.com:8443");
  if (std::ranges::count(host, ':') > 1) throw invalid("it is an address; use a name");

  std::optional<std::uint16_t> port;
  if (const auto colon = host.find(':'); colon != host.npos) {
    port = parse_port(host.substr(colon + 1));
    host = host.substr(0, colon);
  }
  const bool wildcard = host.starts_with("*.");
  if (wildcard) host.remove_prefix(2);
  if (host.find('*') != host.npos) throw invalid("a wildcard stands only at the front, as in *.example.com");
  if (host.starts_with('.')) throw invalid("for subdomains write *.example.com");
  return {Hostname::parse_typed(host), wildcard, port, allow_private};
}

void EgressRule::refuse_public_suffix() const {
  if (!wildcard) return;
  static const std::unique_ptr<psl_ctx_t, decltype(&::psl_free)> list(::psl_latest(nullptr), ::psl_free);
  // Without a list, every name counts as a public suffix: that fails closed.
  if (::psl_is_public_suffix(list.get(), host.str().c_str()) != 0) {
    throw InvalidInput(quote(str()) +
                       " is a wildcard on a public suffix, under which anyone can get a name; " +
                       "allow the hosts that you need, such as name." + host.str());
  }
}

std::vector<std::uint16_t> EgressRule::ports() const {
  if (port) return {*port};
  return {80, 443};
}

std::string EgressRule::str() const {
  return (wildcard ? "*." : "") + host.str() + (port ? ":" + std::to_string(*port) : "");
}

RuleSet::RuleSet(const std::vector<EgressRule>& rules) {
  for (const EgressRule& rule : rules) by_host_.emplace(rule.host.str(), rule);
}

// Most specific first.
std::vector<const EgressRule*> RuleSet::covering(const Hostname& name) const {
  std::vector<const EgressRule*> found;
  std::string_view suffix = name.str();
  for (bool is_parent = false;; is_parent = true) {
    for (auto [entry, end] = by_host_.equal_range(suffix); entry != end; ++entry) {
      if (entry->second.wildcard == is_parent) found.push_back(&entry->second);
    }
    const auto dot = suffix.find('.');
    if (dot == suffix.npos) return found;
    suffix.remove_prefix(dot + 1);
  }
}

std::set<std::uint16_t> RuleSet::ports_for(const Hostname& name) const {
  std::set<std::uint16_t> ports;
  for (const EgressRule* rule : covering(name)) {
    for (const std::uint16_t port : rule->ports()) ports.insert(port);
  }
  return ports;
}

std::optional<EgressRule> RuleSet::match(const Hostname& name, std::uint16_t port) const {
  std::optional<EgressRule> best;
  for (const EgressRule* rule : covering(name)) {
    if (std::ranges::count(rule->ports(), port) == 0) continue;
    if (rule->allow_private) return *rule;
    if (!best) best = *rule;
  }
  return best;
}

}  // namespace trimus
