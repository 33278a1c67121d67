#pragma once

#include <set>
#include <string>

#include "shared/clis/rules.h"
#include "shared/model/task_spec.h"

namespace trimus {

// For an agent CLI's task. `variables` names its `env` and its secrets. Throws InvalidInput with the remedy.
// What only a host can allow is left in `demands`, for the caller to check.
Vetted vet_task(const TaskSpec& spec, const std::set<std::string>& variables, bool forbids_bypass,
                RulesOf rules_of);

}  // namespace trimus
