#pragma once

#include <set>
#include <string>

#include "shared/model/task_spec.h"
#include "worker/programs/base/descriptor.h"
#include "worker/settings/cli_config.h"

namespace trimus::worker {

// For an agent CLI's task. `variables` names its `env` and its secrets. Throws RunRefused with the remedy.
Vetted vet(const TaskSpec& spec, const std::set<std::string>& variables, const ClisConfig& config);

}  // namespace trimus::worker
