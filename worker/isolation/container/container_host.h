#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "worker/host/host_context.h"
#include "worker/isolation/container/container_run.h"
#include "worker/isolation/container/egress_network.h"
#include "worker/isolation/container/engine_facts.h"
#include "worker/isolation/container/etc_files.h"
#include "worker/isolation/container/images.h"
#include "worker/isolation/container/init_volume.h"
#include "worker/settings/docker_config.h"

namespace trimus::worker {

// What the docker adapter and the Docker sandbox runtime share: the engine, the init and the egress network.
// Any thread may call it. It must outlive its runs, and `egress` must outlive it.
class ContainerHost {
 public:
  // Makes nothing in the engine yet. Throws std::runtime_error, with the cause and the remedy, if there is no
  // engine that can confine a run.
  ContainerHost(HostContext context, DockerConfig config, Egress& egress);

  const HostContext& context() const { return context_; }
  const DockerConfig& config() const { return config_; }
  const Engine& engine() const { return engine_; }
  AdapterSupport support() const;
  // Adds to a failure of the engine what this kind of engine is known to do wrong.
  Failure explained(Failure failure) const;

  // Sets the egress network up if it is not yet. Gives the cause if that fails.
  std::optional<std::string> egress_fault();
  // Only the first call does anything. It must come before the egress network is set up.
  void remove_leftovers();

  // The next three throw RunRefused and EngineError.
  void check_limits(const ResourceLimits& limits) const;
  // Pulls it if need be. An empty name gives the image that holds only the init.
  Image image(const std::string& name, const Launch& launch);
  // Adds what every container has to `containment`, and starts it.
  std::unique_ptr<Execution> start(Launch launch, const Image& image, Containment containment);

 private:
  EgressNetwork& egress_network();
  template <class Read>
  std::string from_init(const Read& read);

  HostContext context_;
  DockerConfig config_;
  Egress& egress_;
  Engine engine_;
  EngineFacts facts_;  // At the worker's start.
  EtcFiles etc_;
  std::once_flag cleaned_;
  std::mutex network_mutex_;
  std::optional<EgressNetwork> network_;
  std::mutex init_mutex_;
  std::optional<InitVolume> init_;
};

}  // namespace trimus::worker
