#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "worker/host/host_context.h"
#include "worker/settings/config.h"
#include "worker/workspace/workspace.h"

namespace trimus::worker {

// For HostProfile::no_workspaces: the cause and the remedy, if this host cannot give a run a workspace.
std::optional<std::string> workspace_obstacle(const HostContext& host);

// This worker's workspaces and kept conversations. Any thread may call it.
class Workspaces {
 public:
  // Removes what a killed worker left, so call Isolations::remove_leftovers() first. `sandbox` runs clones,
  // unless `profile.doctor` has found it broken, and must outlive this.
  Workspaces(const WorkerConfig& config, const HostContext& host, Isolation& sandbox,
             const HostProfile& profile);

  // Nothing, at no cost, for a task that has no `workspace` and runs no agent CLI. Otherwise it downloads or
  // clones, or for a reply takes up the kept directory. Throws RunRefused; if the run has a stop_cause() by
  // then, that is the cause to report.
  std::unique_ptr<Workspace> open(const WorkspaceRequest& request);

  // As Conversations::make_room.
  void make_room(const std::function<std::uint64_t()>& missing) { conversations_.make_room(missing); }

 private:
  const WorkspaceHost host_;
  Conversations conversations_;
};

}  // namespace trimus::worker
