#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "worker/settings/docker_config.h"

namespace trimus::worker {

// The names and addresses that follow from a worker's settings.
struct EgressLayout {
  std::string network;
  std::string bridge;  // The host's interface. The firewall's tables are named after it.
  IpRange subnet;
  IpRange synthetic;
  IpRange containers;
  IpAddress gateway;
  IpAddress resolver;        // As containers know it.
  SocketAddress dns_listen;  // A port of 0 means any.

  // Throws InvalidInput for a resolver address that could not work.
  static EgressLayout of(const DockerConfig& config);
};

// The containers' addresses. They are given in rotation, so that each rests as long as it can. Not
// thread-safe.
class AddressPool {
 public:
  explicit AddressPool(const EgressLayout& layout);

  // Skips those that the engine has `in_use`. Throws std::runtime_error if none is left.
  IpAddress take(const std::set<IpAddress>& in_use);
  void give_back(const IpAddress& address) { taken_.erase(address); }

 private:
  std::uint32_t first_;
  std::uint32_t size_;
  std::uint32_t next_ = 0;
  std::set<IpAddress> taken_;
};

}  // namespace trimus::worker
