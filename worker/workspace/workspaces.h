#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shared/model/task_spec.h"
#include "worker/host/host_context.h"
#include "worker/isolation/isolation.h"
#include "worker/run/run.h"
#include "worker/settings/config.h"

namespace trimus::worker {

class ConversationSecrets;
class RunLog;

// For HostProfile::no_workspaces: the cause and the remedy, if this host cannot give a run a workspace.
std::optional<std::string> workspace_obstacle(const HostContext& host);

struct WorkspaceRequest {
  Run& run;  // Must outlive the Workspace.
  TaskId task;
  const TaskSpec& spec;        // Not `remote`. It and `secrets` are read only during open().
  const Environment& secrets;  // RunSecrets::for_worker.
  // Must outlive the Workspace, which adds the earlier turns' values to it, and saves them for the next.
  ConversationSecrets& conversation_secrets;
  // Both are called from open(), on the run's thread.
  std::function<void(const std::string& line)> notice;
  std::function<void(const std::string& upload, int fd)> download;  // Throws if it fails or is stopped.
};

// One run's hold on its conversation's directory. While it lives, passing the disk cap stops the run. Unless
// it has been kept, at this turn or an earlier one, the directory is removed afterwards. Used by the run's
// thread.
class Workspace {
 public:
  virtual ~Workspace() = default;

  // For the Launch. All three are empty for a task with no `workspace`, and a local run gets no
  // mounts. The variables, which name the outbox and a confined run's HOME, give way to the task's own.
  virtual std::vector<Mount> mounts() const = 0;
  virtual std::filesystem::path directory() const = 0;
  virtual Environment environment() const = 0;

  // Both are the host's paths, and last as long as the conversation. The first belongs to the run's user, for
  // the caller to mount, so its content is hostile. Its target must not lie in /workspace or HOME, where
  // an earlier turn could have left a link. The second is for the worker's own notes.
  virtual std::filesystem::path session_directory() const = 0;
  virtual std::filesystem::path private_directory() const = 0;

  // Call once, when none of the run's processes remain, however it ended. Attaches the patch and the
  // artifacts to its journal, and adds base_commit and the outbox's content to the result. If they cannot be
  // had, or the cap was passed, a success becomes a failure. `log` is told of all that is missing. Does not
  // throw.
  virtual void collect(Outcome& outcome, RunLog& log) = 0;

  // After collect(): whether this turn changed any file, if its patch tells.
  virtual std::optional<bool> changed_files() const = 0;
  // Call after collect(), to make this run the conversation's latest turn. False if it cannot be kept.
  [[nodiscard]] virtual bool keep() = 0;
};

// This worker's workspaces and kept conversations. Any thread may call it.
class Workspaces {
 public:
  // Removes what a killed worker left, so call Isolations::remove_leftovers() first. `sandbox` runs clones,
  // unless `profile.doctor` has found it broken, and must outlive this.
  Workspaces(const WorkerConfig& config, const HostContext& host, Isolation& sandbox,
             const HostProfile& profile);
  Workspaces(const Workspaces&) = delete;
  Workspaces& operator=(const Workspaces&) = delete;
  ~Workspaces();

  // Nothing, at no cost, for a task that has no `workspace` and runs no agent CLI. Otherwise it downloads or
  // clones, or for a reply takes up the kept directory. Throws RunRefused; if the run has a stop_cause() by
  // then, that is the cause to report.
  std::unique_ptr<Workspace> open(const WorkspaceRequest& request);

  // As Conversations::make_room.
  void make_room(const std::function<std::uint64_t()>& missing);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace trimus::worker
