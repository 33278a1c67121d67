#pragma once

#include <string>
#include <vector>

#include "tests/faults/history.h"

namespace trimus::faults {

struct Violation {
  std::string rule;  // Such as "promise 2: too many starts".
  std::string detail;
};

// Holds a history to the promises of docs/architecture.md, its logs and files to what the tasks wrote, and
// its censuses to what may be there. It looks at nothing else.
std::vector<Violation> check(const History& history);
// The part of that which is about uploads, workspaces, results and blobs.
std::vector<Violation> check_workspaces(const History& history);

}  // namespace trimus::faults
