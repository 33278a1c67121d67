#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "worker/egress/connection.h"
#include "worker/egress/resolver.h"
#include "worker/egress/run_context.h"

namespace trimus::worker {

// One run's resolver and gateway, without the listeners. A front end owns those, works out which run a packet
// or connection is from and what it dialled, and hands it over. Used on the event loop's thread only.
class RunGateway {
 public:
  explicit RunGateway(RunContext context) : run_(std::move(context)) {}
  RunGateway(const RunGateway&) = delete;
  RunGateway& operator=(const RunGateway&) = delete;

  void answer(std::string_view query, DnsDatagrams::Send send) {
    dns_datagrams_.answer(query, std::move(send));
  }
  void serve_dns(UniqueFd connection);
  void serve(UniqueFd connection, const SocketAddress& dialled);
  // For a dial that never became a connection. It is recorded if the rules forbid it.
  void note_dial(const SocketAddress& dialled);

  // Cuts the connections that the new rules do not allow.
  void set_rules(std::shared_ptr<const RuleSet> rules);

  RunContext& context() { return run_; }

 private:
  // The one place that decides where a dial leads.
  std::variant<Destination, Denial> route(const SocketAddress& dialled) const;
  bool admit(const UniqueFd& connection, const std::string& name, std::uint16_t port);
  bool make_room();
  std::size_t slots_in_use() const;
  void watch_for_closed_clients();

  RunContext run_;
  DnsDatagrams dns_datagrams_{run_};
  Timer closed_clients_timer_{run_.facilities.loop};
  bool is_watching_ = false;
  // Looking at every connection takes a system call for each, which a flood of dials must not multiply.
  RateLimit close_looks_{20};
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Connection> connections_;
  std::map<std::uint64_t, DnsStream> dns_streams_;
};

}  // namespace trimus::worker
