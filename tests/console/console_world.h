#pragma once

#include <optional>
#include <string>

#include "tests/console/browser.h"
#include "tests/e2e/agent_world.h"
#include "tests/support/instance.h"

namespace trimus::test {

// A real coordinator and a browser. As root they have a network of their own, with only a loopback.
class ConsoleWorld {
 public:
  explicit ConsoleWorld(InstanceOptions options = {});

  Instance& instance() { return instance_; }
  Browser& browser() { return browser_; }

  // What `trimus console` prints for a new token.
  std::string link_for(const std::string& role, const std::string& company = "default");
  // A new browser profile that has followed such a link.
  Page sign_in(const std::string& role = "admin", const std::string& company = "default");
  // Of a page of the default company, as "/tasks/new". It is known once there has been a link.
  std::string url_of(const std::string& page) const { return origin_ + "/companies/default" + page; }
  const std::string& origin() const { return origin_; }

 private:
  std::unique_ptr<OwnNetwork> network_;
  Browser browser_;
  Instance instance_;
  std::string origin_;
};

}  // namespace trimus::test
