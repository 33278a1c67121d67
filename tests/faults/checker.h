#pragma once

#include <string>
#include <vector>

#include "tests/faults/history.h"

namespace trimus::faults {

struct Violation {
  std::string rule;  // Such as "promise 2: too many starts".
  std::string detail;
};

// Holds a history to the promises of docs/architecture.md, its logs to what the tasks wrote, and its censuses
// to what may be there. It looks at nothing else.
std::vector<Violation> check(const History& history);

}  // namespace trimus::faults
