#pragma once

#include "worker/isolation/init/protocol/messages.h"

// The thread of the init to which a seccomp filter hands some of the run's system calls.
namespace trimus::worker::init {

// Binds the calling thread and all that it starts. Call it at most once. Ends the init if it cannot.
void intercept_calls(const Interception& wanted);

// Whether a change of mode was refused because the init could not look at it.
bool has_refused_unseen();

}  // namespace trimus::worker::init
