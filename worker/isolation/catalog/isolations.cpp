#include "worker/isolation/catalog/isolations.h"

#include "worker/isolation/container/container_isolation.h"
#include "worker/isolation/native/host_isolation.h"
#include "worker/isolation/native/native_sandbox.h"

namespace trimus::worker {
namespace {

// Stands in for an isolation that cannot work on this host.
class Unavailable final : public Isolation {
 public:
  explicit Unavailable(std::string why) : why_(std::move(why)) {}

  AdapterSupport support() const override { return {.unavailable = why_}; }
  std::unique_ptr<Execution> start(Launch /*launch*/) override {
    throw RunRefused({reason::kRefusedByHost, why_});
  }
  void remove_leftovers() override {}

 private:
  std::string why_;
};

template <class Make>
std::unique_ptr<Isolation> made_or_unavailable(const Make& make) {
  try {
    return make();
  } catch (const std::exception& error) {
    return std::make_unique<Unavailable>(error.what());
  }
}

}  // namespace

Isolations make_isolations(const HostContext& context, const SandboxConfig& sandbox, Egress& egress,
                           const DockerConfig& docker) {
  // Each is made when it is first needed, so a worker that uses no container never calls Docker.
  std::shared_ptr<const LaunchFacilities> launching;
  const auto facilities = [&] {
    if (!launching) launching = std::make_shared<const LaunchFacilities>(context);
    return launching;
  };
  std::shared_ptr<ContainerHost> containing;
  const auto containers = [&] {
    if (!containing) containing = std::make_shared<ContainerHost>(context, docker, egress);
    return containing;
  };

  Isolations isolations;
  isolations.host = made_or_unavailable([&] { return make_host_isolation(facilities()); });
  isolations.sandbox = made_or_unavailable([&] {
    return sandbox.runtime == SandboxRuntime::native ? make_native_sandbox(facilities(), sandbox, egress)
                                                     : make_docker_sandbox(containers(), sandbox);
  });
  isolations.docker = made_or_unavailable([&] {
    if (docker.images.empty()) {
      throw std::runtime_error("it accepts no image; list some in docker.images in worker.toml");
    }
    return make_docker_isolation(containers(), sandbox);
  });
  return isolations;
}

}  // namespace trimus::worker
