#pragma once

#include "coordinator/model/limits.h"

// With TaskSpec::check_size, these hold a submission to its limits. Each throws InvalidInput.
namespace trimus::coordinator {

// Before a request's fields are read, which takes many times their size. It lets through all that
// TaskSpec::check_size would.
void refuse_oversized_fields(const Json& request, const Limits& limits);

void refuse_too_many_tags(const TaskSpec& spec, const Limits& limits);

}  // namespace trimus::coordinator
