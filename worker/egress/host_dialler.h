#pragma once

#include <vector>

#include "shared/time/clock.h"
#include "worker/egress/upstream.h"

namespace trimus::worker {

// Dials from the worker's own network.
class HostDialler : public Dialler {
 public:
  UniqueFd dial(const SocketAddress& address) override;
  std::vector<IpAddress> own_addresses() override;

 private:
  // Listing them is slow on a host with many interfaces, so the list is kept for a moment.
  std::vector<IpAddress> own_addresses_;
  Deadline own_addresses_expire_;
};

}  // namespace trimus::worker
