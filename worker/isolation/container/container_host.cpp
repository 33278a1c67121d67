#include "worker/isolation/container/container_host.h"

#include <algorithm>

#include "shared/log/log.h"
#include "shared/text/encoding.h"
#include "worker/isolation/container/container.h"
#include "worker/isolation/container/nested_mounts.h"
#include "worker/isolation/init_request.h"
#include "worker/isolation/sandbox_policy.h"

namespace trimus::worker {
namespace {

EngineFacts facts_at_start(const Engine& engine) {
  try {
    return EngineFacts::of(engine);
  } catch (const EngineError& error) {
    throw std::runtime_error(fmt::format("{}, then restart the worker", error.what()));
  }
}

}  // namespace

ContainerHost::ContainerHost(HostContext context, DockerConfig config, Egress& egress)
    : context_(std::move(context)),
      config_(std::move(config)),
      egress_(egress),
      engine_(context_.environment),
      facts_(facts_at_start(engine_)),
      etc_(engine_, context_) {
  if (!facts_.limits_pids) {
    throw std::runtime_error(
        "this Docker engine cannot enforce pids_limit, because it has no pids cgroup; a rootless engine "
        "needs cgroup v2 with delegation");
  }
}

AdapterSupport ContainerHost::support() const {
  return {.limits_memory = facts_.limits_memory, .limits_cpus = facts_.limits_cpus};
}

// The snap is not refused outright, since how far it is confined depends on the host.
Failure ContainerHost::explained(Failure failure) const {
  if (facts_.is_snap && failure.reason == reason::kEngineError) {
    failure.message +=
        "; this Docker is the snap, which cannot see most of the host's files, and whose AppArmor profile "
        "forbids no-new-privileges: replace it with the package docker.io or docker-ce";
  }
  return failure;
}

EgressNetwork& ContainerHost::egress_network() {
  const std::lock_guard lock(network_mutex_);
  if (!network_) network_.emplace(engine_, egress_, context_.worker, config_);
  return *network_;
}

std::optional<std::string> ContainerHost::egress_fault() {
  try {
    egress_network();
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

void ContainerHost::remove_leftovers() {
  std::call_once(cleaned_, [&] {
    try {
      remove_all_of(engine_, context_.worker);
    } catch (const EngineError& error) {
      // Their processes ended with the worker that was attached to them.
      log::warn("cannot remove what an earlier worker left in Docker: {}", error.what());
    }
  });
}

void ContainerHost::check_limits(const ResourceLimits& limits) const {
  require_limits(limits, "container");
  const auto require = [](bool wanted, bool enforced, const char* limit) {
    if (!wanted || enforced) return;
    throw RunRefused(
        {reason::kRefusedByHost,
         fmt::format("this host cannot enforce `{}`, because Docker has no cgroup for it: leave it "
                     "unset, or see the warnings of `docker info`",
                     limit)});
  };
  require(limits.memory.has_value(), facts_.limits_memory, "memory");
  require(limits.cpus.has_value(), facts_.limits_cpus, "cpus");
}

template <class Read>
std::string ContainerHost::from_init(const Read& read) {
  const std::lock_guard lock(init_mutex_);
  if (!init_ || !init_->is_intact()) init_.emplace(engine_, context_.worker);
  return std::invoke(read, *init_);
}

Image ContainerHost::image(const std::string& name, const Launch& launch) {
  if (name.empty()) return {.id = from_init(&InitVolume::image)};
  return obtain_image(engine_, name, context_.environment, launch);
}

std::unique_ptr<Execution> ContainerHost::start(Launch launch, const Image& image, Containment containment) {
  ContainerPolicy& policy = containment.policy;
  policy.name = container_name(launch.run);
  policy.image = image.id;
  policy.image_volumes = image.volumes;
  policy.init_volume = from_init(&InitVolume::name);
  // An image that knew the name could put a program of its own there, with a link and a VOLUME.
  policy.init_directory = fmt::format("{}-{}", kInitDirectory, to_hex(random_bytes(8)));
  policy.init_threads = init_threads(launch);
  etc_.set_accounts(image, has_workspace_home(launch.environment) ? kWorkspaceHome : kSandboxHome, policy);
  policy.labels = {{kWorkerLabel, context_.worker.str()},
                   {kRunLabel, launch.run.str()},
                   {"trimus.company", launch.company.str()}};
  policy.limits = launch.limits;
  // The engine refuses a limit that could never be reached.
  if (policy.limits.cpus > facts_.cpus) policy.limits.cpus = facts_.cpus;
  policy.mounts.insert(policy.mounts.end(), launch.mounts.begin(), launch.mounts.end());
  for (const Mount& volume : launch.volumes)
    std::ranges::move(with_nested_mounts(volume), std::back_inserter(policy.mounts));
  policy.gpus = launch.gpus.uuids;
  policy.devices = launch.gpus.nodes;
  if (!launch.directory.empty()) containment.directory = launch.directory;
  policy.security_options = config_.security_options;
  if (policy.network.name == kEgressNetwork) {
    EgressNetwork::Place place =
        egress_network().admit({launch.company, launch.on_denial, launch.broker_port});
    policy.network = {place.network, place.address.str(), place.resolver.str()};
    // Not by way of the engine's resolver, which in many versions forwards nothing on an internal network.
    policy.mounts.push_back(
        etc_.mount_of("nameserver " + policy.network.resolver + "\n", "/etc/resolv.conf"));
    containment.session = std::move(place.session);
  }
  return start_container(engine_, std::move(launch), std::move(containment));
}

}  // namespace trimus::worker
