#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <vector>

#include "shared/http/url.h"
#include "shared/model/adapter.h"
#include "shared/model/guardrails.h"
#include "shared/model/resource_limits.h"
#include "shared/model/tags.h"
#include "shared/program/settings_table.h"
#include "worker/settings/cli_config.h"
#include "worker/settings/device_config.h"
#include "worker/settings/disk_config.h"
#include "worker/settings/docker_config.h"
#include "worker/settings/egress_config.h"
#include "worker/settings/provider_config.h"
#include "worker/settings/sandbox_config.h"
#include "worker/settings/workspace_config.h"

namespace trimus::worker {

// What the default slots and ceilings are sized to.
struct Machine {
  int cpus = 1;
  std::uint64_t memory = 0;
  std::uint64_t max_processes = 4'194'304;  // That the kernel allows, threads included.

  static Machine measure();
};

std::vector<SettingInfo> describe_settings();

// The file of settings that a worker would read, if there is one.
std::optional<std::filesystem::path> find_config_file(
    const Flags& flags, const Environment& environment,
    const std::filesystem::path& system_file = "/etc/trimus/worker.toml");

// The settings of worker.toml that every run is supervised by.
struct RunSettings {
  std::chrono::seconds grace{10};  // From SIGTERM to SIGKILL.
  std::uint64_t max_log_size = 256 * kMiB;
  std::size_t max_denied_names = 1000;
};

// worker.toml, with the environment and the flags laid over it. The table in config.cpp describes each key.
struct WorkerConfig {
  TagSet tags;
  TagSet reserved_for;
  int slots = 1;
  std::optional<http::Urls> urls;  // In place of the enrolled ones.
  std::set<Adapter> adapters = worker_adapters();
  std::optional<Adapter> default_adapter;
  LocalAdapters local_adapters = LocalAdapters::deny;
  ResourceLimits defaults;  // For sandboxes. None is above its ceiling.
  ResourceLimits docker_defaults;
  ResourceLimits ceilings;
  std::optional<std::chrono::seconds> timeout_ceiling;
  std::optional<std::uint64_t> total_memory;  // Set once loaded, and never below the ceiling for one task.
  RunSettings runs;
  SandboxConfig sandbox;
  DockerConfig docker;
  EgressConfig egress;
  ProvidersConfig providers;
  ClisConfig clis;
  WorkspaceConfig workspaces;
  GpuConfig gpus;
  VolumesConfig volumes;
  std::optional<std::filesystem::path> file;  // Where all this was read from.
  DiskConfig disk;

  // Whether one of `adapters` runs under the isolation of this plain one.
  bool uses_isolation(Adapter plain) const;

  // Throws InvalidInput that names the file, variable or flag at fault.
  static WorkerConfig load(const Flags& flags, const Environment& environment, const Machine& machine);
};

}  // namespace trimus::worker
