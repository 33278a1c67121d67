#pragma once

#include <vector>

#include "shared/model/redactor.h"
#include "shared/model/secret_patterns.h"

namespace trimus {

// Finds those secrets, but not by a spelling that ordinary text could hold too.
SecretPatterns distinctive_patterns(const std::vector<NamedValue>& values);

}  // namespace trimus
