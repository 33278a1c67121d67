#pragma once

#include "worker/isolation/init/protocol/messages.h"

// Keeps a run from leaving a setuid or setgid file on the host, and from changing who may enter a volume.
//
// A run owns its files, so the kernel would let it do both, and a seccomp filter cannot tell a file from a
// directory or one directory from another. So the filter hands each doubtful call to a thread of the init,
// which has just the rights of the run. The thread opens the file, judges what it has opened, and makes the
// change itself: a call that was let through could be given another file meanwhile. If the init ends, such
// calls fail.
namespace trimus::worker::init {

// Binds the calling thread and all that it starts. Call it at most once. Ends the init if it cannot.
void start_mode_guard(ModeGuard guard);

// What it has done so far.
ModeGuardReport mode_guard_report();

}  // namespace trimus::worker::init
