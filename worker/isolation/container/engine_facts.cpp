#include "worker/isolation/container/engine_facts.h"

#include <fmt/core.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

// It answers to Docker's API, but does not fill the init's volume when a container is created, and makes no
// bridge for a network that has no container yet, so the gateway would have nothing to listen on.
void refuse_podman(const Json& version) {
  if (!version.is_object()) return;
  for (const Json& component : version.value("Components", Json())) {
    if (component.value("Name", "") != "Podman Engine") continue;
    throw EngineError(
        0,
        fmt::format("the container engine is Podman {}, whose imitation of Docker's API cannot confine a "
                    "run; use the native sandbox, or install Docker Engine and have DOCKER_HOST lead to it",
                    printable(component.value("Version", ""))));
  }
}

}  // namespace

EngineFacts EngineFacts::of(const Engine& engine) {
  refuse_podman(engine.version());
  const Json info = engine.call("GET", "/info");
  return {.version = printable(info.value("ServerVersion", "")),
          .limits_pids = info.value("PidsLimit", false),
          .limits_memory = info.value("MemoryLimit", false) && info.value("SwapLimit", false),
          .limits_cpus = info.value("CpuCfsQuota", false) && info.value("CpuCfsPeriod", false),
          .cpus = info.value("NCPU", 1.0),
          // Its data can be moved, and it then still takes the snap's base for the host's system.
          .is_snap = info.value("DockerRootDir", "").starts_with("/var/snap/") ||
                     info.value("OperatingSystem", "").starts_with("Ubuntu Core")};
}

std::pair<int, int> docker_release(std::string_view version) {
  std::pair<int, int> release;
  const char* dot = std::from_chars(version.begin(), version.end(), release.first).ptr;
  if (dot != version.end() && *dot == '.') std::from_chars(dot + 1, version.end(), release.second);
  return release;
}

}  // namespace trimus::worker
