#pragma once

#include "coordinator/a2a/wire/requests.h"
#include "coordinator/http/call.h"
#include "coordinator/http/caller.h"
#include "coordinator/store/turns.h"

namespace trimus::coordinator {

// Makes a message a turn: of a new A2A task, or of the one that it answers. A repeated message gives the turn
// that it gave before. Refusals are as for a2a::Operations.
Turn take_message(const Services& services, const Caller& caller, const a2a::SendRequest& request);

}  // namespace trimus::coordinator
