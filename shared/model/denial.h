#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shared/json/field.h"
#include "shared/time/clock.h"

namespace trimus {

// The stable words for why egress was refused.
namespace denial_reason {
inline constexpr const char* kNotAllowed = "not_allowed";
inline constexpr const char* kPortNotAllowed = "port_not_allowed";
inline constexpr const char* kInvalidName = "invalid_name";
inline constexpr const char* kRawAddress = "raw_address";
inline constexpr const char* kHostMismatch = "host_mismatch";            // SNI or Host named another host.
inline constexpr const char* kUnreadableRequest = "unreadable_request";  // Its host could not be checked.
inline constexpr const char* kPrivateAddress = "private_address";
inline constexpr const char* kForbiddenAddress = "forbidden_address";  // Loopback, link-local or the host.
inline constexpr const char* kRuleRemoved = "rule_removed";            // An open connection was cut.
inline constexpr const char* kRateLimited = "rate_limited";
inline constexpr const char* kModelProvider = "model_provider";  // No rule is advised for it.
// Stands for all the denials past a run's cap on distinct names. Its name is "*".
inline constexpr const char* kOverflow = "too_many_names";
}  // namespace denial_reason

bool is_mended_by_a_rule(std::string_view reason);

// One refusal of a lookup or a connection.
struct Denial {
  std::string name;        // A hostname, an address, or a malformed name made printable.
  std::uint16_t port = 0;  // 0 for a lookup.
  std::string reason;

  // One line for the submitter or an agent: what was blocked, why, and what would allow it.
  std::string explain() const;
  auto operator<=>(const Denial&) const = default;
};

// All of one run's equal denials so far. The count is a total, so reporting it twice does no harm.
struct DenialTally {
  Denial denial;
  std::uint64_t count = 0;
  Timestamp first_at;
  Timestamp last_at;

  static DenialTally read(const Field& object);
  Json to_json() const;

  bool operator==(const DenialTally&) const = default;
};

}  // namespace trimus
