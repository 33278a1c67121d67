#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shared/net/hostname.h"

namespace trimus {

// `host` or `*.host`, for ports 80 and 443; or either with `:port`, for that port alone.
struct EgressRule {
  Hostname host;
  bool wildcard = false;  // Subdomains only, not `host` itself.
  std::optional<std::uint16_t> port;
  bool allow_private = false;  // The name may resolve into the host's `egress.private_ranges`.

  // Takes what a person typed. Throws InvalidInput.
  static EgressRule parse(std::string_view text, bool allow_private = false);

  // Throws InvalidInput for a wildcard on a public suffix. Checked when a rule is added, and not by parse,
  // so that a newer suffix list cannot make a stored rule unreadable.
  void refuse_public_suffix() const;

  std::vector<std::uint16_t> ports() const;
  // The canonical text, which identifies the rule within a company.
  std::string str() const;
  bool operator==(const EgressRule&) const = default;
};

// A company's allowlist. Empty, it denies everything. A lookup costs one search per label of the name.
class RuleSet {
 public:
  RuleSet() = default;
  explicit RuleSet(const std::vector<EgressRule>& rules);

  // The ports on which the name may be reached. None means that the name is denied.
  std::set<std::uint16_t> ports_for(const Hostname& name) const;

  // The rule that lets a connection through: the most specific, and one that allows private addresses
  // before any that does not.
  std::optional<EgressRule> match(const Hostname& name, std::uint16_t port) const;

 private:
  std::vector<const EgressRule*> covering(const Hostname& name) const;

  std::multimap<std::string, EgressRule, std::less<>> by_host_;
};

}  // namespace trimus
