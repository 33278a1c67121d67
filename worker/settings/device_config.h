#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shared/model/ids.h"
#include "shared/program/settings_table.h"

namespace trimus::worker {

struct Gpu {
  std::string uuid;
  std::string model;
  std::optional<int> minor;     // The N of /dev/nvidiaN, which need not be its place in nvidia-smi's list.
  bool is_partitioned = false;  // By MIG.

  bool operator==(const Gpu&) const = default;
};

// Whether it has the form of a GPU's or a MIG instance's UUID, and so is safe in a list or as a file's name.
bool is_gpu_uuid(std::string_view text);

// The `[gpus]` table of worker.toml. docs/reference/worker-settings.md describes each key.
struct GpuConfig {
  std::optional<std::string> command;
  std::optional<std::vector<Gpu>> devices;  // In place of detection.
  std::vector<std::string> exclude;
  std::filesystem::path device_directory = "/dev";
  std::vector<std::filesystem::path> library_paths;
  std::chrono::seconds detect_timeout{30};
  std::chrono::seconds wait{60};

  static SettingsTable<GpuConfig> table();
  static GpuConfig read(const Field& section);
};

// One entry of the `[volumes]` table. docs/reference/topics/volumes.md describes each key.
struct VolumeConfig {
  std::filesystem::path path;
  bool writable = false;
  std::set<CompanyId> companies;  // With none, the worker's, if it serves only one.
  bool for_all_companies = false;
};

using VolumesConfig = std::map<std::string, VolumeConfig>;
VolumesConfig read_volumes(const Field& table);

// The variable that tells a run where this volume is.
std::string volume_variable(std::string_view name);

}  // namespace trimus::worker
