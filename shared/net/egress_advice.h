#pragma once

#include <string>
#include <string_view>

#include "shared/net/egress_rule.h"

namespace trimus {

// Whether it is the broker's name, or the host of a model provider's own API. Trimus never advises a rule
// for one: the broker needs none, and past the broker a run is held to no budget and no list of models.
bool is_model_host(std::string_view name);

// The command that adds the rule, for pasting into a shell. A run or a submitter chose the host, so it can
// become neither an option nor shell syntax. `company` is a company's name, or empty for the profile's.
std::string allow_command(const EgressRule& rule, std::string_view company = {});

}  // namespace trimus
