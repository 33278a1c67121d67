#pragma once

#include <memory>

#include "worker/host/host_context.h"
#include "worker/isolation/isolation.h"
#include "worker/settings/docker_config.h"
#include "worker/settings/sandbox_config.h"

namespace trimus::worker {

class Egress;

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
