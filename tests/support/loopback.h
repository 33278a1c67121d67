#pragma once

#include <cstdint>

#include "shared/os/unique_fd.h"

namespace trimus::test {

// A blocking TCP connection to a port of 127.0.0.1. Throws if it is refused.
UniqueFd connect_to_loopback(std::uint16_t port);

// A TCP port of 127.0.0.1 that nobody else can take. It refuses connections unless it listens.
struct LoopbackPort {
  LoopbackPort();
  static LoopbackPort listening();

  UniqueFd socket;
  std::uint16_t port = 0;
};

}  // namespace trimus::test
