#pragma once

#include <span>
#include <vector>

#include "shared/loop/event_loop.h"
#include "shared/text/units.h"
#include "worker/egress/sockets.h"

namespace trimus::worker {

// What any of a loop's callbacks may use until it returns.
class GatewayBuffers {
 public:
  std::span<char> scratch() { return scratch_; }
  Splicer& splicer() { return splicer_; }

 private:
  // Also the most that one direction of a connection holds while its reader is slow.
  std::vector<char> scratch_ = std::vector<char>(128 * kKiB);
  Splicer splicer_;
};

// The one thread on which all of the gateway runs. It ends before the buffers go.
class GatewayLoop : public GatewayBuffers, public EventLoop {
 public:
  GatewayLoop() : EventLoop("egress") {}
};

}  // namespace trimus::worker
