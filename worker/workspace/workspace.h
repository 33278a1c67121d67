#pragma once

#include <thread>

#include "worker/workspace/base.h"
#include "worker/workspace/conversation_secrets.h"
#include "worker/workspace/conversations.h"
#include "worker/workspace/outbox.h"
#include "worker/workspace/workspaces.h"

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

// A conversation's directory holds:
//   files/ home/ session/ outbox/   the run's own; nothing else is ever mounted
//   base.git/ private/              the worker's
//   scratch/                        the worker's, while it fills or collects
class HeldWorkspace final : public Workspace {
 public:
  // Both `host` and `conversations` must outlive it.
  HeldWorkspace(const WorkspaceHost& host, Conversations& conversations, const WorkspaceRequest& request);
  ~HeldWorkspace() override;

  // Makes it ready for the run. Call it once, first.
  void prepare(const WorkspaceRequest& request);

  std::vector<Mount> mounts() const override;
  std::filesystem::path directory() const override;
  Environment environment() const override;
  std::filesystem::path session_directory() const override { return root_ / "session"; }
  std::filesystem::path private_directory() const override { return root_ / "private"; }
  void collect(Outcome& outcome, RunLog& log) override;
  std::optional<bool> changed_files() const override { return changed_files_; }
  bool keep() override;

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
