#pragma once

#include "shared/model/agent_policy.h"
#include "shared/model/task_spec.h"

namespace trimus {

// What routing must know of a task for an agent CLI. Empty for any other task. Also empty for one that is
// wrong on every host, since it should fail on the first, and not wait for ever.
AgentNeeds agent_needs_of(const TaskSpec& spec);

}  // namespace trimus
