#pragma once

#include "coordinator/store/hindsight.h"

namespace trimus::coordinator {

// Takes from a restored store whatever has been taken away since its backup: credentials, granted tags,
// rules, secrets and their values, agents, and what an agent holds or who may call it. It protects the tags
// that have been protected since, and grants nothing. Returns a line for people about each change.
std::vector<std::string> repeat_revocations(Transaction& db, const Hindsight& known);

}  // namespace trimus::coordinator
