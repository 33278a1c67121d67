#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "shared/model/task_spec.h"
#include "worker/isolation/isolation.h"
#include "worker/run/run.h"
#include "worker/workspace/cache/checkouts.h"
#include "worker/workspace/conversation_secrets.h"
#include "worker/workspace/conversations.h"
#include "worker/workspace/disk_guard.h"
#include "worker/workspace/run_note.h"
#include "worker/workspace/setup/places.h"

namespace trimus::worker {

class Workspace;

// What every workspace of one worker is made with.
struct WorkspaceHost {
  WorkspaceConfig config;
  std::filesystem::path git;
  std::string sandbox_user;
  Isolation& sandbox;
  std::optional<std::string> no_sandbox;  // Why it cannot be used.
  ResourceLimits git_limits;
  Cache& cache;
  Checkouts& checkouts;
  Conversations& conversations;
  DiskGuard& guard;
  Places& places;
};

// For a task that has `cache_setup`. Both functions are called on the run's thread.
struct SetupRequest {
  Environment secrets;                 // RunSecrets::for_run.
  std::function<std::string()> tools;  // See Isolation::tools.
  // Runs `setup` there to its end, and tells whether it succeeded.
  std::function<bool(const Workspace&)> run;
};

// All that it refers to must outlive the Workspace.
struct WorkspaceRequest {
  Run& run;
  TaskId task;
  std::string submitter;
  const TaskSpec& spec;        // Not `remote`.
  Isolation& isolation;        // The run's.
  const Environment& secrets;  // RunSecrets::for_worker.
  // The Workspace adds the earlier turns' values to it, and saves them for the next.
  ConversationSecrets& conversation_secrets;
  SetupRequest setup;
  // Both are called on the run's thread.
  std::function<void(const std::string& line)> notice;
  // Throws if it fails or is stopped.
  std::function<void(const std::string& sha256, int fd, const Checkpoint& before_writing)> download;
  // Set if the run is over, and its directory is only to be collected.
  CutOffRun* cut_off = nullptr;
};

}  // namespace trimus::worker
