#pragma once

#include "shared/program/settings_table.h"
#include "worker/settings/config.h"

// The sections of worker.toml that have a table of their own.
namespace trimus::worker {

SettingsTable<DiskConfig> disk_table();
SettingsTable<DockerConfig> docker_table();
SettingsTable<EgressConfig> egress_table();
SettingsTable<GpuConfig> gpu_table();
SettingsTable<SandboxConfig> sandbox_table();
SettingsTable<WorkspaceConfig> workspace_table();

// A list of absolute paths that will be joined with colons. Throws InvalidInput.
std::vector<std::filesystem::path> read_search_path(const Field& field);

}  // namespace trimus::worker
