#pragma once

#include <thread>

#include "shared/model/task_spec.h"
#include "worker/isolation/isolation.h"
#include "worker/run/run.h"
#include "worker/workspace/base.h"
#include "worker/workspace/conversation_secrets.h"
#include "worker/workspace/conversations.h"
#include "worker/workspace/outbox.h"

namespace trimus::worker {

// What every workspace of one worker is made with.
struct WorkspaceHost {
  WorkspaceConfig config;
  std::filesystem::path git;
  std::string sandbox_user;
  Isolation& sandbox;
  std::optional<std::string> no_sandbox;  // Why it cannot be used.
  ResourceLimits clone_limits;
};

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
//
// A conversation's directory holds:
//   files/ home/ session/ outbox/   the run's own; nothing else is ever mounted
//   base.git/ private/              the worker's
//   scratch/                        the worker's, while it fills or collects
class Workspace {
 public:
  // Both `host` and `conversations` must outlive it.
  Workspace(const WorkspaceHost& host, Conversations& conversations, const WorkspaceRequest& request);
  ~Workspace();

  // Makes it ready for the run. Call it once, first.
  void prepare(const WorkspaceRequest& request);

  // For the Launch. All three are empty for a task with no `workspace`, and a local run gets no
  // mounts. The variables, which name the outbox and a confined run's HOME, give way to the task's own.
  std::vector<Mount> mounts() const;
  std::filesystem::path directory() const;
  Environment environment() const;

  // Both are the host's paths, and last as long as the conversation. The first belongs to the run's user, for
  // the caller to mount, so its content is hostile. Its target must not lie in /workspace or HOME, where
  // an earlier turn could have left a link. The second is for the worker's own notes.
  std::filesystem::path session_directory() const { return root_ / "session"; }
  std::filesystem::path private_directory() const { return root_ / "private"; }

  // Call once, when none of the run's processes remain, however it ended. Attaches the patch and the
  // artifacts to its journal, and adds base_commit and the outbox's content to the result. If they cannot be
  // had, or the cap was passed, a success becomes a failure. `log` is told of all that is missing. Does not
  // throw.
  void collect(Outcome& outcome, RunLog& log);

  // After collect(): whether this turn changed any file, if its patch tells.
  std::optional<bool> changed_files() const { return changed_files_; }
  // Call after collect(), to make this run the conversation's latest turn. False if it cannot be kept.
  [[nodiscard]] bool keep();

 private:
  struct Collection;

  std::filesystem::path files() const { return root_ / "files"; }
  std::filesystem::path home() const { return root_ / "home"; }
  std::filesystem::path outbox() const { return root_ / "outbox"; }
  std::filesystem::path scratch() const { return root_ / "scratch"; }
  std::filesystem::path base_path() const { return root_ / "base.git"; }
  std::filesystem::path secrets_file() const { return private_directory() / "secrets.sealed"; }
  bool is_confined() const { return isolation_of(turn_.adapter) != Adapter::local; }
  bool is_mounted() const { return has_files_ && is_confined(); }
  Directory open_files() const;
  std::optional<Outbox> open_outbox() const;
  Base base_at(const std::filesystem::path& path, Deadline deadline, const Checkpoint& checkpoint) const;
  Base base_until_stopped(const std::filesystem::path& path) const;

  void check_stop() const;
  void take_up(const WorkspaceRequest& request);
  void add_files(const WorkspaceRequest& request);
  void fill(const WorkspaceRequest& request);
  UniqueFd download(const WorkspaceRequest& request) const;
  void unpack(const UniqueFd& upload, const std::filesystem::path& target) const;
  void clone(const WorkspaceRequest& request);
  void watch_size(const std::stop_token& stop) const;
  void collect_patch(const Collection& collection);
  void collect_artifacts(const Collection& collection) const;
  void collect_outbox(Outcome& outcome) const;

  const WorkspaceHost& host_;
  Conversations& conversations_;
  Run& run_;
  ConversationSecrets& secrets_;
  const std::function<void(const std::string&)> notice_;
  const Conversations::Key key_;
  const std::filesystem::path root_;
  const bool has_files_;
  bool has_base_;
  const std::vector<std::string> artifacts_;
  KeptTurn turn_;
  std::optional<KeptTurn> previous_;
  std::optional<bool> changed_files_;
  bool may_be_kept_ = false;
  std::jthread watcher_;
};

}  // namespace trimus::worker
