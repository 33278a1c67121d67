#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "worker/isolation/isolation.h"
#include "worker/run/run.h"
#include "worker/settings/workspace_config.h"
#include "worker/workspace/cache/cache.h"

namespace trimus::worker {

// What git's work for one run is done with.
struct GitContext {
  Run& run;
  Cache& cache;
  const WorkspaceConfig& config;
  Isolation* sandbox = nullptr;  // Null if it cannot be used.
  std::string no_sandbox;        // Why not.
  std::optional<Account> owner;  // The runs' account, under a root worker.
  ResourceLimits limits;         // With all that a sandbox requires.
  Deadline deadline = Deadline::max();
  std::function<void(const std::string&)> notice;
  Checkpoint checkpoint;          // The only way to stop the work, so it must throw on a cancel.
  std::filesystem::path scratch;  // A directory of the worker's. It is left as it was found.

  const CompanyId& company() const { return run.journal().company(); }
};

}  // namespace trimus::worker
