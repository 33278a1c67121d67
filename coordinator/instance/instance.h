#pragma once

#include <thread>

#include "coordinator/http/call.h"
#include "coordinator/instance/membership.h"
#include "coordinator/instance/settings.h"
#include "coordinator/instance/state_directory.h"
#include "coordinator/offhost/dispatchers.h"
#include "coordinator/peering/peering.h"
#include "coordinator/tasks/housekeeping.h"
#include "shared/os/io.h"

namespace trimus::coordinator {

class BrowserListeners;

// A whole coordinator. It serves from the end of its constructor, and its destructor ends held requests,
// closes every connection and lets the writes in progress finish.
class Instance {
 public:
  explicit Instance(const Settings& settings);
  ~Instance();

  // The address that it is bound to.
  http::Url url() const { return {{listen_host_, server_->port()}}; }

 private:
  void keep_house();
  void follow_duty();

  const std::string listen_host_;
  const StateDirectory directory_;
  Store store_;
  const EncryptionKey key_;
  const certs::Authority authority_;
  Scheduler scheduler_;
  Lifecycle lifecycle_;
  Membership membership_;  // Before the dispatchers, so that they have stopped by the time that it leaves.
  Dispatchers dispatchers_;
  Housekeeping housekeeping_;
  Services services_;
  Peering peering_;
  std::unique_ptr<BrowserListeners> browser_listeners_;
  std::optional<http::Server> server_;
  EventFd stopping_;
  std::thread housekeeper_;
};

}  // namespace trimus::coordinator
