#pragma once

#include <functional>
#include <optional>

#include "shared/model/omission.h"
#include "shared/model/outcome.h"

namespace trimus::worker {

class RunLog;

// Runs a step that collects `part` of what a run left, and returns whether it worked. If it throws, a success
// becomes a failure, any other outcome keeps its reason, and `result.incomplete` lists the part either way.
bool try_to_collect(std::optional<Omission::Part> part, Outcome& outcome, RunLog& log,
                    const std::function<void()>& step);

}  // namespace trimus::worker
