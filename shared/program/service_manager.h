#pragma once

#include <string>
#include <string_view>

#include "shared/os/environment.h"

namespace trimus {

// Tells systemd how a unit of `Type=notify` is doing, as sd_notify(3) describes. Without NOTIFY_SOCKET it
// does nothing. Any thread may call it. A message that cannot be sent within a second is logged and dropped.
class ServiceManager {
 public:
  explicit ServiceManager(const Environment& environment);

  // `status` is the line that `systemctl status` shows.
  void ready(std::string_view status) const { send("READY=1\n", status); }
  void set_status(std::string_view status) const { send("", status); }
  void stopping(std::string_view status) const { send("STOPPING=1\n", status); }

 private:
  void send(std::string_view assignments, std::string_view status) const;

  std::string socket_;
};

// Less what systemd tells a service about itself. A child that saw those would take them for its own.
Environment without_service_variables(Environment environment);

}  // namespace trimus
