#include "tests/support/network_namespace.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>

#include <future>

#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "tests/support/background_process.h"

namespace trimus::test {

NetworkNamespace::NetworkNamespace()
    // A network namespace belongs to a thread, so the test's own stays as it was.
    : handle_(std::async(std::launch::async, [] {
                checked(::unshare(CLONE_NEWNET), "make a network namespace");
                return open_file("/proc/thread-self/ns/net", O_RDONLY);
              }).get()) {
  must_run(enter({"ip", "link", "set", "lo", "up"}));
}

std::string NetworkNamespace::path() const {
  return fmt::format("/proc/{}/fd/{}", ::getpid(), handle_.get());
}

std::vector<std::string> NetworkNamespace::enter(const std::vector<std::string>& argv) const {
  std::vector<std::string> line{"nsenter", "--net=" + path(), "--"};
  line.insert(line.end(), argv.begin(), argv.end());
  return line;
}

void NetworkNamespace::run_inside(const std::function<void()>& action) const {
  std::async(std::launch::async, [&] {
    checked(::setns(handle_.get(), CLONE_NEWNET), "enter a network namespace");
    action();
  }).get();
}

void NetworkNamespace::link(const std::string& address, const NetworkNamespace& peer,
                            const std::string& peer_address) const {
  const std::string cable = "cable" + to_hex(random_bytes(4));
  must_run(enter({"ip", "link", "add", cable, "type", "veth", "peer", "name", cable, "netns", peer.path()}));
  const auto raise = [&](const NetworkNamespace& side, const std::string& own, const std::string& other) {
    must_run(side.enter({"ip", "-batch", "-"}),
             fmt::format("address add {0} peer {1} dev {2}\nlink set {2} up\n", own, other, cable));
  };
  raise(*this, address, peer_address);
  raise(peer, peer_address, address);
}

}  // namespace trimus::test
