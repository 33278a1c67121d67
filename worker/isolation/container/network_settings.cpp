#include "worker/isolation/container/network_settings.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/text/strings.h"
#include "worker/isolation/container/engine_facts.h"

namespace trimus::worker {
namespace {

constexpr const char* kBridgeName = "com.docker.network.bridge.name";
constexpr const char* kNeighboursTalk = "com.docker.network.bridge.enable_icc";

// Null if it is missing. The engine sends null for some empty objects.
Json at(const Json& object, const std::string& path) {
  const Json::json_pointer pointer(path);
  return object.contains(pointer) ? object.at(pointer) : Json();
}

Json option(const Json& network, const std::string& name) { return at(network, "/Options/" + name); }

}  // namespace

Json network_settings(const EgressLayout& layout, const WorkerId& worker) {
  const Json addresses{{"Subnet", layout.subnet.str()},
                       {"IPRange", layout.containers.str()},
                       {"Gateway", layout.gateway.str()}};
  return {{"Name", layout.network},
          {"CheckDuplicate", true},
          {"Driver", "bridge"},
          {"Internal", true},
          {"EnableIPv6", false},
          {"IPAM", {{"Config", Json::array({addresses})}}},
          {"Options", {{kBridgeName, layout.bridge}, {kNeighboursTalk, "false"}}},
          {"Labels", {{kWorkerLabel, worker.str()}}}};
}

std::optional<std::string> network_fault(const Json& network, const EgressLayout& layout) {
  if (at(network, "/Driver") != "bridge") return "it is not a bridge";
  if (at(network, "/Internal") != true) return "it is not internal";
  if (at(network, "/EnableIPv6") == true) return "it has IPv6";
  if (option(network, kNeighboursTalk) != "false") return "its containers may talk to each other";
  if (at(network, "/IPAM/Config").size() != 1 ||
      at(network, "/IPAM/Config/0/Subnet") != layout.subnet.str() ||
      at(network, "/IPAM/Config/0/IPRange") != layout.containers.str() ||
      at(network, "/IPAM/Config/0/Gateway") != layout.gateway.str())
    return "its addresses are not those of docker.egress_subnet";
  if (option(network, kBridgeName) != layout.bridge) return "its interface is not " + layout.bridge;
  return std::nullopt;
}

std::set<IpAddress> addresses_in_use(const Json& network) {
  std::set<IpAddress> addresses;
  for (const Json& container : at(network, "/Containers")) {
    const std::string address = container.value("IPv4Address", "");
    if (!address.empty()) addresses.insert(IpAddress::parse(address.substr(0, address.find('/'))));
  }
  return addresses;
}

std::optional<std::string> bridge_of(const Json& network) {
  if (at(network, "/Driver") != "bridge") return std::nullopt;
  const Json name = option(network, kBridgeName);
  return name.is_string() ? name.get<std::string>()
                          : "br-" + network.at("Id").get<std::string>().substr(0, 12);
}

std::optional<std::string> resolver_obstacle(std::string_view engine_version, const EgressLayout& layout) {
  if (docker_release(engine_version).first >= 25 && !layout.subnet.contains(layout.resolver)) {
    return fmt::format(
        "Docker {} gives containers no route to TRIMUS_EGRESS_DNS_DEFAULT, {}; unset it, or give an address "
        "in {}",
        printable(engine_version), layout.resolver.str(), layout.subnet.str());
  }
  return std::nullopt;
}

}  // namespace trimus::worker
