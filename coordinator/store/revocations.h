#pragma once

#include "coordinator/store/later_history.h"

namespace trimus::coordinator {

// Takes from a restored store whatever has been taken away since its backup: credentials, granted tags,
// rules, secrets and their values, agents, and an agent's replaced settings, what it holds and who may call
// it. It protects the tags that have been protected since, and repeats no grant. Returns a line for people
// about each change.
std::vector<std::string> repeat_revocations(Transaction& db, const LaterHistory& known);

}  // namespace trimus::coordinator
