#include "shared/model/denial.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/base/invalid_input.h"
#include "shared/net/egress_advice.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

// In backquotes. A name that is no hostname has no rule, and stays out of the command.
std::string allowing_command(const Denial& denial, bool allow_private = false) {
  const bool is_web = denial.port == 0 || denial.port == 80 || denial.port == 443;
  try {
    const EgressRule rule{.host = Hostname::parse(denial.name),
                          .port = is_web ? std::nullopt : std::optional(denial.port),
                          .allow_private = allow_private};
    return "`" + allow_command(rule) + "`";
  } catch (const InvalidInput&) {
    return "`trimus egress allow HOST`";
  }
}

std::string cause_and_remedy(const Denial& denial) {
  namespace why = denial_reason;
  const std::string& reason = denial.reason;
  if (reason == why::kModelProvider || (is_mended_by_a_rule(reason) && is_model_host(denial.name))) {
    return "models are reached through the worker's broker, which needs no rule and serves only the claude "
           "and codex adapters, at the address that their CLI is given";
  }
  if (reason == why::kNotAllowed)
    return "it is not on the allowlist; an admin can run " + allowing_command(denial);
  if (reason == why::kPortNotAllowed)
    return "that port is not allowed; an admin can run " + allowing_command(denial);
  if (reason == why::kInvalidName) return "it is not a valid hostname";
  if (reason == why::kRawAddress) return "a run cannot dial an address; use an allowed name";
  if (reason == why::kHostMismatch)
    return "the TLS or HTTP request names a host other than the one that was dialled";
  if (reason == why::kUnreadableRequest)
    return "the TLS or HTTP request is malformed, ambiguous or too large to check";
  if (reason == why::kPrivateAddress) {
    return "it resolves to a private address, which needs " + allowing_command(denial, true) +
           " and the worker's egress.private_ranges";
  }
  if (reason == why::kForbiddenAddress) {
    return "it resolves to the worker's own host or link, which only the worker's [egress.hosts] can allow";
  }
  if (reason == why::kRuleRemoved) return "its rule was removed, so the connection was cut";
  if (reason == why::kRateLimited) return "the run is over its cap on lookups or connections";
  if (reason == why::kOverflow) return "too many different names were denied to list each";
  return reason;
}

}  // namespace

bool is_mended_by_a_rule(std::string_view reason) {
  return reason == denial_reason::kNotAllowed || reason == denial_reason::kPortNotAllowed ||
         reason == denial_reason::kPrivateAddress;
}

std::string Denial::explain() const {
  return printable(fmt::format("denied {}{}: {}", name, port == 0 ? "" : fmt::format(" port {}", port),
                               cause_and_remedy(*this)));
}

DenialTally DenialTally::read(const Field& object) {
  DenialTally tally{.denial = {.name = object.at("name").text(), .reason = object.at("reason").text()},
                    .count = object.at("count").count(),
                    .first_at = object.at("first_at").timestamp(),
                    .last_at = object.at("last_at").timestamp()};
  if (const auto port = object.find("port"))
    tally.denial.port = static_cast<std::uint16_t>(port->integer(0, 65535));
  return tally;
}

Json DenialTally::to_json() const {
  return {{"name", denial.name},
          {"port", denial.port == 0 ? Json() : Json(denial.port)},
          {"reason", denial.reason},
          {"count", count},
          {"first_at", format_timestamp(first_at)},
          {"last_at", format_timestamp(last_at)}};
}

}  // namespace trimus
