#pragma once

#include <future>
#include <memory>
#include <string>
#include <vector>

#include "shared/net/ip_address.h"
#include "shared/os/io.h"

namespace trimus::http {

// A question to the system's resolver. Nothing interrupts that, so it has a thread that can be left behind.
class HostLookup {
 public:
  // Throws std::system_error.
  explicit HostLookup(const std::string& host);

  // Readable once the answer is in.
  int fd() const { return done_->fd(); }
  // Waits for the answer. Throws as resolve_host does.
  const std::vector<IpAddress>& addresses() const { return answer_.get(); }

 private:
  std::shared_ptr<EventFd> done_ = std::make_shared<EventFd>();
  std::shared_future<std::vector<IpAddress>> answer_;
};

}  // namespace trimus::http
