#pragma once

#include <memory>

#include "worker/isolation/container/container_host.h"
#include "worker/settings/sandbox_config.h"

// The two faces of the container isolation. Both throw an exception with the cause and the remedy if they
// cannot work here.
namespace trimus::worker {

// What `sandbox.image` is when it is not set. It is built on the host, and never pulled.
inline constexpr const char* kDefaultSandboxImage = "trimus-sandbox";

// The docker adapter: the task's image, run as `docker run` would. `sandbox` says who owns writable mounts.
std::unique_ptr<Isolation> make_docker_isolation(std::shared_ptr<ContainerHost> host,
                                                 const SandboxConfig& sandbox);

// `sandbox.runtime = "docker"`: the host's image, on the egress network, as the sandbox's user.
std::unique_ptr<Isolation> make_docker_sandbox(std::shared_ptr<ContainerHost> host,
                                               const SandboxConfig& config);

}  // namespace trimus::worker
