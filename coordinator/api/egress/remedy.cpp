#include "coordinator/api/egress/remedy.h"

#include <algorithm>

#include "coordinator/model/refusals.h"
#include "coordinator/store/denials.h"
#include "shared/net/egress_advice.h"

namespace trimus::coordinator {
namespace {

bool is_for_want_of_a_rule(const DenialCause& cause) {
  return cause.reason == denial_reason::kNotAllowed || cause.reason == denial_reason::kPortNotAllowed ||
         cause.reason == denial_reason::kRuleRemoved || cause.reason == denial_reason::kModelProvider;
}

bool is_covered(const Hostname& host, const DenialCause& cause, const RuleSet& rules) {
  const auto rule = rules.match(host, cause.port);
  if (cause.reason == denial_reason::kPrivateAddress) return rule && rule->allow_private;
  return is_for_want_of_a_rule(cause) &&
         (cause.port == 0 ? !rules.ports_for(host).empty() : rule.has_value());
}

}  // namespace

Remedy remedy_for(const DeniedName& denied, const RuleSet& rules) {
  const auto host = try_parse(Hostname::parse, denied.name);
  if (!host) return {};
  Remedy remedy{.allowed = true};
  bool lacks_lookup = false;
  for (const DenialCause& cause : denied.causes) {
    if (is_covered(*host, cause, rules)) continue;
    remedy.allowed = false;
    if (!is_for_want_of_a_rule(cause)) continue;
    if (cause.port == 0) {
      lacks_lookup = true;
    } else {
      const bool is_web = cause.port == 80 || cause.port == 443;
      remedy.rules.insert(
          EgressRule{.host = *host, .port = is_web ? std::nullopt : std::optional(cause.port)}.str());
    }
  }
  // A rule for any port lets the name be looked up.
  if (lacks_lookup && remedy.rules.empty()) remedy.rules.insert(host->str());
  // A script that hands these to `trimus egress allow` would pass an option of the run's choosing.
  if (host->str().starts_with('-')) remedy.rules.clear();
  // Only a worker knows the host of its own gateway.
  const bool is_gateway = std::ranges::any_of(
      denied.causes, [](const DenialCause& cause) { return cause.reason == denial_reason::kModelProvider; });
  if (is_gateway || is_model_host(host->str())) remedy.rules.clear();
  return remedy;
}

}  // namespace trimus::coordinator
