#pragma once

#include <map>
#include <thread>

#include "shared/os/io.h"
#include "tests/worker/egress/test_network.h"

namespace trimus::worker::test {

// A recursive resolver on loopback, outside the runs, that notes what it is asked.
class MockDns {
 public:
  enum class Manner { whole_chains, one_link_at_a_time, only_over_tcp, failing };

  // Each name stands for an IPv4 address or for another name.
  explicit MockDns(std::map<std::string, std::string> zone = {}, Manner manner = Manner::whole_chains);
  ~MockDns();

  SocketAddress address() const { return streams_.address(); }
  std::vector<std::string> asked() const;

 private:
  void serve();
  std::string reply_to(const std::string& bytes, bool over_tcp);

  std::map<std::string, std::string> zone_;
  Manner manner_;
  Server streams_;
  UniqueFd datagrams_;
  EventFd stop_;
  mutable std::mutex mutex_;
  std::vector<std::string> asked_;
  std::thread thread_;
};

}  // namespace trimus::worker::test
