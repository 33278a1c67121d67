#pragma once

#include <optional>
#include <string>

#include "shared/model/outcome.h"

namespace trimus::worker {

// Makes `answer` the `data` of a run that has succeeded, and has a result. Fails the run if the answer cannot
// be used, or if it `is_required` and there is none.
void take_structured_answer(const std::optional<std::string>& answer, bool is_required, Outcome& outcome);

}  // namespace trimus::worker
