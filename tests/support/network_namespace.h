#pragma once

#include <functional>
#include <string>
#include <vector>

#include "shared/os/unique_fd.h"

namespace trimus::test {

// A network of the test's own, with only a loopback until it is linked to another. It has no name on the
// machine, so it vanishes with the test however that ends. Needs root.
class NetworkNamespace {
 public:
  NetworkNamespace();

  // The command line that runs `argv` inside.
  std::vector<std::string> enter(const std::vector<std::string>& argv) const;
  // Calls `action` on a thread inside, and waits for it. The threads and sockets that it makes stay there.
  void run_inside(const std::function<void()>& action) const;

  // Joins the two by a cable whose ends have these addresses, and can reach only each other.
  void link(const std::string& address, const NetworkNamespace& peer, const std::string& peer_address) const;

 private:
  std::string path() const;

  UniqueFd handle_;
};

}  // namespace trimus::test
