#pragma once

#include "shared/os/environment.h"
#include "worker/host/identity.h"
#include "worker/host/join_line.h"

namespace trimus::worker {

// Throws http::Error with protocol::code::kProtocolMismatch, as the coordinator's own refusal would be,
// unless the reply states our version. Call it before the rest is read, which another version may spell
// differently.
void check_protocol_version(const Json& reply);

struct Joined {
  Identity identity;
  bool is_new = true;  // False if this host had already joined with that line.
};

// Trades the invitation for an identity, and saves it under TRIMUS_HOME. It replaces an earlier enrolment
// only if the line says so, or the coordinator no longer accepts that one. After a failure any earlier
// enrolment still stands, and the call can be repeated.
Joined enrol(const JoinLine& line, const Environment& environment);

}  // namespace trimus::worker
