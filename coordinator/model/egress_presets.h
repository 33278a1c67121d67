#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/net/egress_rule.h"

// Named sets of rules, which the CLI and the API both offer.
namespace trimus {

std::vector<std::string> preset_names();
// The hosts that a well-known registry's clients need. Throws InvalidInput for an unknown name.
std::vector<EgressRule> preset_rules(std::string_view name);

}  // namespace trimus
