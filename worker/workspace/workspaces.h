#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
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
  // unless it is unproven or `profile.doctor` has found it broken, and must outlive this.
  Workspaces(const WorkerConfig& config, const HostContext& host, Isolation& sandbox,
             const HostProfile& profile, bool is_proven);

  // Nothing, at no cost, for a task that has no `workspace` and runs no agent CLI. Otherwise it downloads or
  // clones, or for a reply takes up the kept directory. Throws RunRefused; if the run has a stop_cause() by
  // then, that is the cause to report.
  std::unique_ptr<Workspace> open(const WorkspaceRequest& request);

  // Whether the conversation that this run began was given a workspace.
  bool has_files(const CompanyId& company, const RunId& first_run) const;

  // The runs that a killed worker left with files. Each one's directory stays, until release() and from one
  // start to the next. Call it once.
  std::vector<CutOffRun> take_cut_off_runs() { return std::move(cut_off_); }
  // For collect(), with `request.cut_off` set. Throws std::exception.
  std::unique_ptr<Workspace> open_cut_off(const WorkspaceRequest& request);
  void release(CutOffRun run) noexcept;

  // Evicts from the cache, and then as Conversations::make_room does. A run may be the cause and will give
  // its room back, so while there is one, conversations are left to the DiskGuard.
  void make_room(const std::function<std::uint64_t()>& missing, bool has_runs);
  // That whose first or latest run this is, if it is kept.
  void remove_conversation(const RunId& run) { conversations_.remove(run); }

 private:
  void await_release(const Conversations::Key& key, const Run& run);
  bool has_unreleased();

  const std::filesystem::path root_;
  Trash trash_;
  Cache cache_;
  Checkouts checkouts_;
  Places places_;  // Before all that reads runs' directories, since it moves some back.
  std::vector<CutOffRun> cut_off_;
  std::mutex unreleased_mutex_;
  std::condition_variable released_;
  std::set<Conversations::Key> unreleased_;  // Of the runs that were cut off.
  Conversations conversations_;
  DiskGuard guard_;
  const WorkspaceHost host_;
};

}  // namespace trimus::worker
