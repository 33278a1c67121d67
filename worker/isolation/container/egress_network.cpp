#include "worker/isolation/container/egress_network.h"

#include <fmt/core.h>
#include <net/if.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <system_error>

#include "shared/log/log.h"
#include "worker/egress/sockets.h"
#include "worker/isolation/container/netlink.h"
#include "worker/isolation/container/network_settings.h"

namespace trimus::worker {
namespace {

std::string id_of(const Json& network) { return network.at("Id").get<std::string>(); }

void remove_network(const Engine& engine, const Json& network) {
  engine.call("DELETE", "/networks/" + id_of(network));
}

bool has_containers(const Json& network) { return !network.value("Containers", Json()).empty(); }

}  // namespace

EgressNetwork::EgressNetwork(const Engine& engine, Egress& egress, WorkerId worker,
                             const DockerConfig& config)
    : engine_(engine), worker_(std::move(worker)), layout_(EgressLayout::of(config)) {
  const Json version = engine_.version();
  if (const auto obstacle = resolver_obstacle(version.value("Version", ""), layout_))
    throw std::runtime_error(*obstacle);
  // Before the firewall, whose rules would harm whoever else has the subnet.
  ensure_network();
  try {
    bridge_ = open_listeners(egress);
    firewall_.raise(bridge_->service());
  } catch (const std::exception&) {
    remove_all();
    throw;
  }
}

EgressNetwork::~EgressNetwork() { remove_all(); }

EgressNetwork::Place EgressNetwork::admit(EgressClient client) {
  const std::scoped_lock lock(mutex_);
  const Json network = ensure_network();
  firewall_.ensure();
  const IpAddress address = pool_.take(addresses_in_use(network));
  try {
    forget_connections_from(address);
    std::shared_ptr<EgressSession> service = bridge_->attach(std::move(client), address);
    auto end = [this, address, service = std::move(service)]() mutable {
      service.reset();  // First, so that no two runs are ever served at one address.
      const std::scoped_lock ending(mutex_);
      pool_.give_back(address);
    };
    return {id_of(network), address, layout_.resolver, std::make_unique<EgressSession>(std::move(end))};
  } catch (const std::exception&) {
    pool_.give_back(address);
    throw;
  }
}

std::optional<Json> EgressNetwork::find_network() const {
  Json network = engine_.call_if_present("GET", "/networks/" + layout_.network);
  // The engine also takes the start of an id.
  if (!network.is_null() && network.at("Name") == layout_.network) return network;
  return std::nullopt;
}

// Returns the engine's description of it.
Json EgressNetwork::ensure_network() const {
  std::optional<Json> network = find_network();
  if (!network || remove_if_unfit(*network)) network = create_network();
  const unsigned interface = ::if_nametoindex(layout_.bridge.c_str());
  ensure_local_route(layout_.synthetic, interface);
  if (layout_.containers.contains(layout_.resolver) && layout_.resolver != layout_.gateway)
    ensure_local_route({layout_.resolver, 32}, interface);
  return *network;
}

bool EgressNetwork::remove_if_unfit(const Json& network) const {
  if (const auto bridge = bridge_of(network); bridge && ::if_nametoindex(bridge->c_str()) == 0)
    refuse_other_namespace();
  const std::optional<std::string> fault = network_fault(network, layout_);
  if (fault && has_containers(network)) {
    throw std::runtime_error(fmt::format(
        "the network {} cannot confine a run, because {}, and cannot be replaced while it has containers; "
        "remove them, or set docker.egress_network and docker.egress_subnet",
        layout_.network, *fault));
  }
  // One that a killed worker left is sound, and is replaced only to get this worker's label.
  const bool is_ours = network.value("Labels", Json()) == network_settings(layout_, worker_).at("Labels");
  if (!fault && (is_ours || has_containers(network) || bridge_)) return false;
  if (fault) log::warn("replacing the network {}, because {}", layout_.network, *fault);
  remove_network(engine_, network);
  return true;
}

Json EgressNetwork::create_network() const {
  for (const IpAddress& address : host_addresses()) {
    if (layout_.subnet.contains(address)) refuse_subnet("this host has the address " + address.str());
  }
  Json created;
  try {
    created = engine_.call("POST", "/networks/create", network_settings(layout_, worker_));
  } catch (const EngineError& error) {
    if (std::string_view(error.what()).find("overlaps") != std::string_view::npos)
      refuse_subnet(error.what());
    throw std::runtime_error(fmt::format("cannot create the network {}: {}", layout_.network, error.what()));
  }
  if (::if_nametoindex(layout_.bridge.c_str()) == 0) {
    remove_network(engine_, created);
    refuse_other_namespace();
  }
  return created;
}

void EgressNetwork::refuse_subnet(std::string_view cause) const {
  throw std::runtime_error(
      fmt::format("the network {} cannot have {}: {}; set docker.egress_subnet to a free range",
                  layout_.network, layout_.subnet.str(), cause));
}

void EgressNetwork::refuse_other_namespace() const {
  throw std::runtime_error(
      fmt::format("the worker cannot see the bridge of the network {}; run it in the Docker engine's "
                  "network namespace, which rules out rootless Docker and Docker Desktop",
                  layout_.network));
}

std::unique_ptr<EgressBridge> EgressNetwork::open_listeners(Egress& egress) const {
  const IpAddress& address = layout_.dns_listen.address;
  if (std::ranges::count(host_addresses(), address) == 0) {
    throw std::runtime_error(fmt::format(
        "TRIMUS_EGRESS_DNS_ADDR names {}, which is not an address of this host; unset it, or give 0.0.0.0",
        address.str()));
  }
  try {
    return egress.open_bridge({.subnet = layout_.subnet,
                               .synthetic_range = layout_.synthetic,
                               .resolver = layout_.dns_listen,
                               .gateway = {layout_.gateway, 0}});
  } catch (const std::system_error& error) {
    if (layout_.dns_listen.port == 0) throw;
    throw std::runtime_error(
        fmt::format("{}; unset TRIMUS_EGRESS_DNS_ADDR, or give it another port", error.what()));
  }
}

// The tables stay for as long as the network does, since a container may still be on it.
void EgressNetwork::remove_all() noexcept {
  try {
    const std::optional<Json> network = find_network();
    if (network && !network_fault(*network, layout_)) remove_network(engine_, *network);
    firewall_.remove_lasting_tables();
  } catch (const std::exception& error) {
    log::warn("the network {} and its firewall stay: {}", layout_.network, error.what());
  }
}

}  // namespace trimus::worker
