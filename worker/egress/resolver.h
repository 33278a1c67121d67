#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "worker/egress/run_context.h"

// The resolver that a run sees. It answers from the rules alone, and asks nobody.
namespace trimus::worker {

// A run's queries over UDP. Those beyond its rate wait for their turn, and only a flood is dropped.
class DnsDatagrams {
 public:
  using Send = std::function<void(std::string_view reply)>;

  explicit DnsDatagrams(RunContext& run) : run_(run), timer_(run.facilities.loop) {}

  // `send` is called at most once, now or later.
  void answer(std::string_view query, Send send);

 private:
  struct Waiting {
    Deadline turn;
    std::string query;
    Send send;
  };

  void await_next_turn();

  RunContext& run_;
  std::deque<Waiting> waiting_;
  Timer timer_;
};

// One TCP connection to the resolver.
class DnsStream {
 public:
  // `done` is called later, and should destroy this.
  DnsStream(RunContext& run, UniqueFd socket, Callback done);

 private:
  void step();
  // False when the connection is over.
  bool exchange();
  bool answer_received();

  RunContext& run_;
  Callback done_;
  AsyncFd socket_;
  Timer timer_;                   // For the next turn, or else for the end of an idle connection.
  std::optional<Deadline> turn_;  // Of `query_`, while that waits.
  std::string received_;
  std::string query_;
  std::string unsent_;
};

}  // namespace trimus::worker
