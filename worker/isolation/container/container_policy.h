#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shared/json/json.h"
#include "worker/isolation/isolation.h"
#include "worker/isolation/launcher.h"

namespace trimus::worker {

// Where the init lies in its own image. A run's container has it in a directory whose name starts so.
inline constexpr const char* kInitDirectory = "/.trimus";
inline constexpr const char* kInitPath = "/.trimus/init";
inline constexpr const char* kRunLabel = "trimus.run";

struct ContainerNetwork {
  std::string name = kNoNetwork;
  // Both are set on the egress network, and on no other.
  std::string address;
  std::string resolver;
};

// All that the engine is told about a container. The task's command and variables are no part of it: they go
// straight to the init.
struct ContainerPolicy {
  std::string name;
  std::string image;
  std::string init_volume;
  std::string init_directory = kInitDirectory;  // Where that is mounted, read-only.
  unsigned init_threads = 1;
  std::map<std::string, std::string> labels;
  ResourceLimits limits;  // All but `memory` and `cpus` are set.
  ContainerNetwork network;
  std::optional<Account> account;  // In place of the image's USER.
  std::string image_user;  // Otherwise that USER with another primary group. Empty leaves it as it is.
  std::vector<std::string> extra_groups;
  std::string hostname;  // Empty for the engine's choice, which it also puts in HOSTNAME.
  std::string shell;     // Set for a sandbox.
  Environment image_environment;
  bool writable_root = false;
  std::vector<std::string> image_volumes;  // The paths that the image declares as VOLUME.
  std::vector<Mount> mounts;
  std::vector<std::string> gpus;  // UUIDs.
  std::vector<Mount> devices;
  std::vector<std::string> security_options;

  bool is_sandbox() const { return !hostname.empty(); }
};

inline std::string container_name(const RunId& run) { return "trimus-" + run.str(); }

// The body of POST /containers/create. Throws RunRefused for an image that cannot be confined.
Json create_request(const ContainerPolicy& policy);

// The volumes that this request makes, which do not go with the container.
std::vector<std::string> own_volumes(const ContainerPolicy& policy);

// The runtime needs a few threads to start a container, so a small limit is set only once the init is up.
// This is the body of that update, if one is needed.
std::optional<Json> update_request(const ContainerPolicy& policy);

}  // namespace trimus::worker
