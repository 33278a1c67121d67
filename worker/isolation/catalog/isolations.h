#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shared/json/field.h"
#include "shared/model/ids.h"
#include "worker/settings/docker_config.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {

class Egress;

enum class SandboxRuntime { native, docker };

// The `[sandbox]` table of worker.toml.
struct SandboxConfig {
  std::vector<std::filesystem::path> read_only_paths;
  std::vector<std::filesystem::path> path;  // Goes in front of the sandbox's PATH.
  std::string user;  // Whom a root worker's sandboxes run as. Empty for ids that no account has.
  SandboxRuntime runtime = SandboxRuntime::native;
  std::optional<std::string>
      image;  // For the docker runtime. Unset, the one from install/sandbox.Dockerfile.

  static SandboxConfig read(const Field& table);
};

// The worker process on whose behalf runs are confined.
struct HostContext {
  WorkerId worker;
  std::filesystem::path home;  // TRIMUS_HOME. Holds the worker's key.
  Environment environment;     // The worker's own.
};

struct Isolations {
  std::unique_ptr<Isolation> host;
  std::unique_ptr<Isolation> sandbox;
  std::unique_ptr<Isolation> docker;

  void remove_leftovers() const {
    for (Isolation* isolation : {host.get(), sandbox.get(), docker.get()}) isolation->remove_leftovers();
  }
};

// An isolation that cannot work here says so in support(), and does not throw. `egress` must outlive them.
Isolations make_isolations(const HostContext& context, const SandboxConfig& sandbox, Egress& egress,
                           const DockerConfig& docker = {});

}  // namespace trimus::worker
