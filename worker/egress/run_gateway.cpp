#include "worker/egress/run_gateway.h"

#include "worker/egress/sockets.h"

namespace trimus::worker {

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
  const bool has_room = connections_.size() + dns_streams_.size() < run_.facilities.config.max_connections;
  if (has_room && run_.connections.admit(Clock::now())) return true;
  reset_on_close(connection.get());
  run_.deny({name, port, denial_reason::kRateLimited});
  return false;
}

}  // namespace trimus::worker
