#pragma once

#include <string>
#include <string_view>

#include "shared/net/egress_rule.h"

namespace trimus {

// The command that adds the rule, for pasting into a shell. A run or a submitter chose the host, so it can
// become neither an option nor shell syntax. `company` is a company's name, or empty for the profile's.
std::string allow_command(const EgressRule& rule, std::string_view company = {});

}  // namespace trimus
