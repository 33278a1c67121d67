#include "worker/devices/gpus.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "worker/devices/permissions.h"
#include "worker/host/state_directory.h"
#include "worker/isolation/container/container_policy.h"
#include "worker/isolation/container/engine_facts.h"
#include "worker/isolation/sandbox_root.h"

namespace trimus::worker {
namespace {

using Status = Finding::Status;

// Docker has a driver for GPUs only if one of these was on its PATH when it started.
constexpr const char* kRuntimeHook = "nvidia-container-runtime-hook";
constexpr const char* kCdiHook = "nvidia-cdi-hook";
constexpr std::pair kFirstDockerWithCdiHook{29, 2};

// libcuda reads the modules' state, and it and NCCL the layout of CPUs, memory and the PCI bus. `virtual` has
// the host's network interfaces and firmware tables.
std::vector<Mount> hardware_descriptions() {
  std::vector<fs::path> paths{"/sys/module/nvidia", "/sys/module/nvidia_uvm", "/sys/bus/pci",
                              "/sys/class/pci_bus"};
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator("/sys/devices", absent)) {
    if (entry.path().filename() != "virtual") paths.push_back(entry.path());
  }
  std::vector<Mount> mounts;
  for (const fs::path& path : paths) {
    if (fs::is_directory(path, absent)) mounts.push_back({path, path});
  }
  return mounts;
}

bool container_is_gone(const Environment& worker, const RunId& run) {
  try {
    return Engine(worker).call_if_present("GET", "/containers/" + container_name(run) + "/json").is_null();
  } catch (const EngineError&) {
    return false;
  }
}

std::string describe_survey(const GpuSurvey& survey) {
  std::vector<std::string> names;
  names.reserve(survey.offered.size());
  for (const Gpu& gpu : survey.offered)
    names.push_back(gpu.model.empty() ? gpu.uuid : fmt::format("{} ({})", gpu.uuid, gpu.model));
  std::string text =
      names.empty() ? "none offered" : fmt::format("{} offered: {}", names.size(), join(names, ", "));
  if (!survey.left_out.empty()) text += "; left out: " + join(survey.left_out, ", ");
  return text;
}

}  // namespace

Gpus::Gpus(GpuConfig config, const HostContext& host, std::optional<Account> account)
    : config_(std::move(config)),
      host_(host),
      account_(account),
      survey_(survey_gpus(config_, host.environment)),
      docker_version_(std::async(std::launch::deferred,
                                 [this] { return EngineFacts::of(Engine(host_.environment)).version; })),
      pool_(survey_.offered, StateDirectory::path_in(host.home) / "gpus",
            [this](const RunId& run) { return container_is_gone(host_.environment, run); }) {
  try {
    libraries_ = extra_mounts(config_.library_paths, host.home, "gpus.library_paths");
  } catch (const InvalidInput& error) {
    library_fault_ = error.what();
  }
}

std::optional<Finding> Gpus::finding() const {
  if (!survey_.is_gpu_host) return std::nullopt;
  if (!survey_.fault.empty())
    return Finding{.clause = "gpus", .detail = survey_.fault, .remedy = survey_.remedy};
  return Finding{.clause = "gpus",
                 .status = survey_.offered.empty() ? Status::not_applicable : Status::held,
                 .detail = describe_survey(survey_)};
}

std::optional<Finding> Gpus::finding(GpuRoute route) const {
  if (survey_.offered.empty() || route == GpuRoute::host) return std::nullopt;
  if (route == GpuRoute::container) return container_finding();
  try {
    GpuAccess access;
    add_native_files(survey_.offered, access);
    return Finding{
        .clause = "gpus_native", .status = Status::held, .detail = "the device nodes are open to runs"};
  } catch (const Unfit& unfit) {
    return Finding{.clause = "gpus_native", .detail = unfit.what(), .remedy = unfit.remedy};
  }
}

Finding Gpus::container_finding() const {
  const auto broken = [](std::string detail) {
    return Finding{.clause = "gpus_container",
                   .detail = std::move(detail),
                   .remedy =
                       "install the whole NVIDIA Container Toolkit (nvidia-container-toolkit), then restart "
                       "Docker and the worker"};
  };
  if (!find_program(kRuntimeHook, host_.environment)) {
    if (!find_program(kCdiHook, host_.environment))
      return broken(fmt::format("{} is not on the worker's PATH", kRuntimeHook));
    const std::string cdi_alone = fmt::format("the host has only {}, which needs Docker 29.2", kCdiHook);
    try {
      if (docker_release(docker_version_.get()) < kFirstDockerWithCdiHook)
        return broken(fmt::format("{}, and this is {}", cdi_alone, docker_version_.get()));
    } catch (const std::exception& error) {
      return broken(fmt::format("{}, and {}", cdi_alone, error.what()));
    }
  }
  return {.clause = "gpus_container", .status = Status::held, .detail = "Docker's hook is installed"};
}

std::unique_ptr<GpuPool::Lease> Gpus::take(GpuPool::Request request) {
  request.deadline = std::min(request.deadline, Clock::now() + config_.wait);
  if (auto lease = pool_.take(request)) return lease;
  throw RunRefused(
      {reason::kGpuUnavailable,
       fmt::format(
           "this worker's GPUs did not come free in time (gpus.wait_seconds = {}): a process or container "
           "of an earlier run has not ended, or Docker is not there to say that it has; submit the task "
           "again, and see `nvidia-smi` on the worker",
           config_.wait.count())});
}

GpuAccess Gpus::access_to(const GpuPool::Lease& lease, GpuRoute route) const {
  GpuAccess access{.locks = lease.locks()};
  for (const Gpu& gpu : lease.gpus()) access.uuids.push_back(gpu.uuid);
  if (route == GpuRoute::container) access.nodes = nodes_present(lease.gpus());
  try {
    if (route == GpuRoute::native) add_native_files(lease.gpus(), access);
  } catch (const Unfit& unfit) {
    throw RunRefused({reason::kGpuUnavailable, fmt::format("{}; {}", unfit.what(), unfit.remedy)});
  }
  return access;
}

// Under NVIDIA's legacy hook, `systemctl daemon-reload` takes from a container each device that the engine
// was not told of. The hook makes the nodes that are missing.
std::vector<Mount> Gpus::nodes_present(const std::vector<Gpu>& gpus) const {
  std::vector<std::string> names{"nvidiactl", "nvidia-uvm", "nvidia-uvm-tools"};
  for (const Gpu& gpu : gpus) {
    if (gpu.minor) names.push_back(fmt::format("nvidia{}", *gpu.minor));
  }
  std::vector<Mount> nodes;
  for (const std::string& name : names) {
    std::error_code absent;
    if (const fs::path node = config_.device_directory / name; fs::is_character_file(node, absent))
      nodes.push_back({fs::canonical(node), fs::path("/dev") / name, true});
  }
  return nodes;
}

void Gpus::add_native_files(const std::vector<Gpu>& gpus, GpuAccess& access) const {
  if (!library_fault_.empty()) throw Unfit(library_fault_, "correct that in worker.toml");
  const auto add_node = [&](const std::string& name, const char* how_to_make) {
    const fs::path node = config_.device_directory / name;
    std::error_code absent;
    if (!fs::is_character_file(node, absent)) {
      throw Unfit("there is no device node " + quote(node.native()),
                  fmt::format("run `{}` as root before the worker starts", how_to_make));
    }
    if (!confined_runs_may(R_OK | W_OK, node, account_)) {
      throw Unfit(
          quote(node.native()) + " is closed to the account that sandboxes run as",
          "put the worker's user in its group, or give a root worker a sandbox.user whose own group that is");
    }
    access.nodes.push_back({fs::canonical(node), fs::path("/dev") / name, true});
  };
  for (const Gpu& gpu : gpus) {
    if (!gpu.minor) {
      throw Unfit(gpu.uuid + " has no minor number, and so no device node",
                  "give its `minor` in gpus.devices; a MIG instance needs sandbox.runtime = \"docker\"");
    }
    add_node(fmt::format("nvidia{}", *gpu.minor), "nvidia-smi -L");
  }
  add_node("nvidiactl", "nvidia-smi -L");
  add_node("nvidia-uvm", "nvidia-modprobe -u -c 0");
  if (fs::exists(config_.device_directory / "nvidia-uvm-tools"))
    add_node("nvidia-uvm-tools", "nvidia-modprobe -u -c 0");
  access.descriptions = hardware_descriptions();
  access.libraries = libraries_;
}

}  // namespace trimus::worker
