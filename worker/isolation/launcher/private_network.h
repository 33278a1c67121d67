#pragma once

namespace trimus::worker {

// Moves this single-threaded process into a new network namespace that has only a loopback device, to which
// every IPv4 address is routed. A process that is not root gets a user namespace too, and keeps its ids in
// it. Throws std::system_error.
void enter_private_network();

}  // namespace trimus::worker
