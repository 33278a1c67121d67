#pragma once

namespace trimus::worker::init {

// Serves one run as process 1 of a container, in the frames of protocol/messages.h. Returns the status to
// exit with.
int serve_attached();

}  // namespace trimus::worker::init
