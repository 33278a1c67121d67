#include "worker/egress/run_gateway.h"

#include <algorithm>

#include "worker/egress/sockets.h"

namespace trimus::worker {
namespace {

constexpr auto kClosedClientsInterval = std::chrono::seconds(2);

}  // namespace

void RunGateway::serve_dns(UniqueFd connection) {
  if (!admit(connection, "*", 0)) return;
  const std::uint64_t id = ++last_id_;
  dns_streams_.try_emplace(id, run_, std::move(connection), [this, id] { dns_streams_.erase(id); });
}

void RunGateway::serve(UniqueFd connection, const SocketAddress& dialled) {
  const std::optional<Hostname> name = run_.names.name_at(dialled.address);
  if (!admit(connection, name ? name->str() : dialled.address.str(), dialled.port)) return;
  const std::uint64_t id = ++last_id_;
  const Callback done = [this, id] { connections_.erase(id); };
  std::visit(
      [&](const auto& target) { connections_.try_emplace(id, run_, std::move(connection), target, done); },
      route(dialled));
  watch_for_closed_clients();
}

void RunGateway::note_dial(const SocketAddress& dialled) {
  const std::variant<Destination, Denial> target = route(dialled);
  if (const auto* denial = std::get_if<Denial>(&target)) run_.deny(*denial);
}

void RunGateway::set_rules(std::shared_ptr<const RuleSet> rules) {
  run_.rules = std::move(rules);
  for (auto& [id, connection] : connections_) connection.recheck();
  if (!run_.on_name) return;
  for (const auto& [name, address] : run_.names.entries()) run_.on_name(name, address);
}

std::variant<Destination, Denial> RunGateway::route(const SocketAddress& dialled) const {
  const std::optional<Hostname> name = run_.names.name_at(dialled.address);
  if (!name) return Denial{dialled.address.str(), dialled.port, denial_reason::kRawAddress};
  Destination destination{*name, dialled.port};
  if (run_.broker_at(destination)) return destination;
  if (run_.names_broker(*name)) return Denial{name->str(), dialled.port, denial_reason::kPortNotAllowed};
  if (run_.rules->match(*name, dialled.port)) return destination;
  const bool has_other_ports = !run_.rules->ports_for(*name).empty();
  return Denial{name->str(), dialled.port,
                has_other_ports ? denial_reason::kPortNotAllowed : denial_reason::kNotAllowed};
}

bool RunGateway::admit(const UniqueFd& connection, const std::string& name, std::uint16_t port) {
  if (run_.connections.admit(Clock::now()) && make_room()) return true;
  reset_on_close(connection.get());
  run_.deny({name, port, denial_reason::kRateLimited});
  return false;
}

// TCP does not say whether a client has closed or has only finished sending. So neither holds a slot, and
// both stay connected for as long as there is room for them beside the slots.
bool RunGateway::make_room() {
  const std::size_t cap = run_.facilities.config.max_connections;
  const std::size_t all = connections_.size() + dns_streams_.size();
  if (all < cap) return true;
  if (slots_in_use() >= cap && close_looks_.admit(Clock::now())) {
    for (auto& [id, connection] : connections_) connection.look_for_clients_end();
  }
  if (slots_in_use() >= cap) return false;
  if (all < 2 * cap) return true;

  const auto idlest = std::ranges::min_element(connections_, {}, [](const auto& entry) {
    return std::pair(entry.second.holds_slot(), entry.second.last_active());
  });
  idlest->second.abandon();
  connections_.erase(idlest);
  return true;
}

std::size_t RunGateway::slots_in_use() const {
  const auto held =
      std::ranges::count_if(connections_, [](const auto& entry) { return entry.second.holds_slot(); });
  return static_cast<std::size_t>(held) + dns_streams_.size();
}

// A socket that has reached its end is no longer waited for, so its later error has to be looked for.
void RunGateway::watch_for_closed_clients() {
  if (connections_.empty() || std::exchange(is_watching_, true)) return;
  closed_clients_timer_.set(kClosedClientsInterval, [this] {
    for (auto& [id, connection] : connections_) connection.end_if_client_is_gone();
    is_watching_ = false;
    watch_for_closed_clients();
  });
}

}  // namespace trimus::worker
