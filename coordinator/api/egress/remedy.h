#pragma once

#include "coordinator/store/denials.h"
#include "shared/net/egress_rule.h"

namespace trimus::coordinator {

// How the denials of a name stand against the rules as they are now.
struct Remedy {
  bool allowed = false;         // The rules cover every cause.
  std::set<std::string> rules;  // The narrowest that would cover more. Never a wildcard, nor private.
};

// The name and the causes are a worker's words, and so may be anything.
Remedy remedy_for(const DeniedName& denied, const RuleSet& rules);

}  // namespace trimus::coordinator
