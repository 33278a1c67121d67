#include "worker/devices/devices.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/devices/permissions.h"
#include "worker/isolation/sandbox_account.h"
#include "worker/programs/catalog.h"

namespace trimus::worker {
namespace {

std::optional<Account> confined_account(const WorkerConfig& config) {
  if (!config.uses_isolation(Adapter::sandbox) && config.docker.images.empty()) return std::nullopt;
  try {
    return sandbox_account(config.sandbox.user);
  } catch (const InvalidInput&) {
    return std::nullopt;  // The isolations report that, and start nothing as this user.
  }
}

VolumeSurroundings surroundings_of(const WorkerConfig& config, const HostContext& host,
                                   std::set<CompanyId> companies) {
  VolumeSurroundings surroundings{.home = host.home,
                                  .trusted = config.sandbox.read_only_paths,
                                  .companies = std::move(companies),
                                  .account = confined_account(config)};
  if (surroundings.account && config.sandbox.user.empty())
    surroundings.former_account = find_account("nobody");
  if (config.file) surroundings.secret.push_back(fs::absolute(*config.file));
  // Logins are kept in these.
  std::vector<std::string> homes{"HOME", "DOCKER_CONFIG"};
  std::vector<std::string> programs{config.gpus.command.value_or("nvidia-smi")};
  for (const AgentCli cli : agent_clis()) {
    homes.emplace_back(descriptor_of(cli).rules.variables.state_directory);
    programs.push_back(config.clis.of(cli).command.value_or(std::string(to_string(cli))));
  }
  for (const std::string& name : homes) {
    if (const auto path = variable(host.environment, name)) surroundings.secret.emplace_back(*path);
  }
  std::vector<fs::path>& trusted = surroundings.trusted;
  trusted.push_back(own_executable());
  trusted.insert(trusted.end(), config.gpus.library_paths.begin(), config.gpus.library_paths.end());
  for (const std::string& name : programs) {
    if (const auto program = find_program(name, host.environment)) trusted.push_back(*program);
  }
  for (const std::string& directory : split(variable(host.environment, "PATH").value_or(""), ':')) {
    if (directory.starts_with('/')) trusted.emplace_back(directory);
  }
  return surroundings;
}

// At once, since the tasks behind this one would fail as fast as they are claimed.
template <class Action>
auto reporting_refusal(const EventFd& faulted, const Action& action) {
  try {
    return action();
  } catch (const RunRefused&) {
    faulted.set();
    throw;
  }
}

}  // namespace

Devices::Devices(const WorkerConfig& config, const HostContext& host, std::set<CompanyId> companies)
    : sandbox_runtime_(config.sandbox.runtime),
      account_(confined_account(config)),
      gpus_(std::make_unique<Gpus>(config.gpus, host, account_)),
      volumes_(config.volumes, surroundings_of(config, host, std::move(companies))) {
  if (config.uses_isolation(Adapter::sandbox)) routes_.insert(route_of(Adapter::sandbox));
  if (!config.docker.images.empty()) routes_.insert(GpuRoute::container);
}

std::vector<Finding> Devices::findings() const {
  std::vector<Finding> rows;
  if (const auto row = gpus_->finding()) rows.push_back(*row);
  for (const GpuRoute route : routes_) {
    if (const auto row = gpus_->finding(route)) rows.push_back(*row);
  }
  std::ranges::move(volumes_.findings(), std::back_inserter(rows));
  return rows;
}

HostProfile Devices::added_to(HostProfile profile) const {
  for (const Gpu& gpu : gpus_->survey().offered) profile.gpus.push_back({gpu.uuid, gpu.model});
  profile.volumes = volumes_.offered();
  return profile;
}

HostProfile Devices::advertised_in(const HostProfile& bare) const {
  volumes_.review();
  HostProfile profile = added_to(bare);
  for (auto& [adapter, support] : profile.adapters) {
    const auto row = support.unavailable ? std::nullopt : gpus_->finding(route_of(adapter));
    if (row && row->status == Finding::Status::broken) support.no_gpus = row->detail + "; " + row->remedy;
  }
  std::ranges::move(findings(), std::back_inserter(profile.doctor));
  const std::set<std::string> stuck = gpus_->stuck();
  if (stuck.empty()) return profile;
  std::erase_if(profile.gpus, [&](const GpuDevice& gpu) { return stuck.contains(gpu.uuid); });
  profile.doctor.push_back(
      {.clause = "gpus",
       .detail = "an earlier run has not let go of " + join({stuck.begin(), stuck.end()}, ", "),
       .remedy = "end the process or container that `nvidia-smi` shows, or start Docker if it is away"});
  return profile;
}

GpuRoute Devices::route_of(Adapter adapter) const {
  const Adapter isolation = isolation_of(adapter);
  if (isolation == Adapter::local) return GpuRoute::host;
  return isolation == Adapter::sandbox && sandbox_runtime_ == SandboxRuntime::native ? GpuRoute::native
                                                                                     : GpuRoute::container;
}

Equipment::Equipment(const Devices& devices, const Run& run, const TaskSpec& spec, Notice notice)
    : devices_(devices),
      run_(run),
      spec_(spec),
      notice_(std::move(notice)),
      route_(devices.route_of(spec.adapter)),
      began_(file_clock_now()) {}

void Equipment::add_volumes(Launch& launch) const {
  for (const std::string& name : spec_.volumes) {
    const fs::path source =
        reporting_refusal(devices_.faulted_, [&] { return devices_.volumes_.open(name); });
    const bool writable = devices_.volumes_.is_writable(name);
    const fs::path target = route_ == GpuRoute::host ? source : fs::path(kVolumesDirectory) / name;
    launch.volumes.push_back({source, target, writable});
    launch.environment[volume_variable(name)] = target;
  }
}

void Equipment::add_gpus(Launch& launch, Deadline deadline) {
  Gpus& gpus = *devices_.gpus_;
  if (spec_.gpus > 0) {
    if (!lease_)
      lease_ = gpus.take({.run = run_.id(),
                          .count = spec_.gpus,
                          .in_container = route_ == GpuRoute::container,
                          .deadline = deadline,
                          .stop_fd = run_.stop_fd(),
                          .on_wait = [this] { notice_("waiting for an earlier run to let go of a GPU"); }});
    launch.gpus = reporting_refusal(devices_.faulted_, [&] { return gpus.access_to(*lease_, route_); });
  } else if (route_ != GpuRoute::host || !gpus.survey().is_gpu_host) {
    return;
  }
  const std::string uuids = join(launch.gpus.uuids, ",");
  // The second is for the containers that a local run may start.
  for (const auto& [name, none] :
       {std::pair("CUDA_VISIBLE_DEVICES", ""), {"NVIDIA_VISIBLE_DEVICES", "void"}}) {
    if (launch.environment.contains(name))
      notice_(fmt::format("the task's {} is replaced: a run sees the GPUs that `gpus` gets it", name));
    launch.environment[name] = uuids.empty() ? none : uuids;
  }
}

void Equipment::give_back() {
  lease_.reset();
  // A root worker's local run is the only one that writes as another user than the rest.
  if (route_ != GpuRoute::host || !devices_.account_) return;
  for (const std::string& name : spec_.volumes) {
    try {
      if (devices_.volumes_.is_writable(name))
        hand_over_new_files(devices_.volumes_.open(name), began_, *devices_.account_);
    } catch (const std::runtime_error& error) {
      notice_(fmt::format("confined runs may be unable to use what this one wrote to {}: {}", name,
                          error.what()));
    }
  }
}

}  // namespace trimus::worker
