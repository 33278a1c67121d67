#pragma once

#include "worker/workspace/origin.h"
#include "worker/workspace/request.h"
#include "worker/workspace/results/changes.h"
#include "worker/workspace/results/outbox.h"
#include "worker/workspace/setup/key.h"
#include "worker/workspace/setup/snapshot.h"

namespace trimus::worker {

inline constexpr const char* kWorkspacePath = "/workspace";

// One run's hold on its conversation's directory. While it lives, passing the disk cap stops the run. Unless
// it has been kept, at this turn or an earlier one, the directory is removed afterwards. Used by the run's
// thread.
//
// A conversation's directory holds:
//   files/ home/ session/ outbox/   the run's own; nothing else is ever mounted
//   tmp/                            the same, for one launch
//   kept/                           between turns, in place of files/: what differs from the checkout
//   kept-home/                      the same for home/, if a cached setup filled that
//   objects/                        during a turn: links to the packs that the run's git reads
//   private/                        the worker's
//   scratch/                        the worker's, while it fills or collects
class Workspace {
 public:
  // `host` must outlive it.
  Workspace(const WorkspaceHost& host, WorkspaceRequest request);
  ~Workspace();

  // Makes it ready for the run. Call it once, first.
  void prepare();
  // Call it next. If the task has `cache_setup`, it runs `setup`, or starts from what that left before.
  void set_up();
  // In place of those two, for a run that was cut off: makes it ready to be collected. The directory stays
  // the caller's.
  void take_up_cut_off();
  // Of a conversation's directory.
  static bool has_files_in(const std::filesystem::path& root);

  // For the Launch. All three are empty for a task with no `workspace`, and a local run gets no
  // mounts. The variables, which name the outbox and a confined run's HOME, give way to the task's own.
  std::vector<Mount> mounts() const;
  std::filesystem::path directory() const;
  Environment environment() const;
  // Call it before each launch, when none of the run's processes remain.
  void renew_tmp() const;

  // Both are the host's paths, and last as long as the conversation. The first belongs to the run's user, for
  // the caller to mount, so its content is hostile. Its target must not lie in /workspace or HOME, where
  // an earlier turn could have left a link. The second is for the worker's own notes.
  std::filesystem::path session_directory() const { return root_ / "session"; }
  std::filesystem::path private_directory() const { return root_ / "private"; }

  // Whether the outbox has one. None of the run's processes may remain.
  bool holds_question() const;

  // Call once, when none of the run's processes remain, however it ended. Attaches the changes and the
  // artifacts to its journal, and adds base_commit and the outbox's content
  // to the result. If they cannot be had, or the cap was passed, a success becomes a failure. `log` is told
  // of all that is missing. Does not throw.
  void collect(Outcome& outcome, RunLog& log);

  // Call between collect() and keep(), once nothing else can fail the run. It pushes if the task asks for
  // that.
  void push(Outcome& outcome, RunLog& log) const;

  // After collect(): whether this turn changed any file, if its patch tells.
  std::optional<bool> changed_files() const { return changed_files_; }
  // Call after collect(), to make this run the conversation's latest turn. False if it cannot be kept.
  [[nodiscard]] bool keep();

 private:
  struct CachedSetup {
    StoredLayer stored;
    SetupSnapshot snapshot;
  };
  struct SetupMiss {
    std::string item;  // The name to store it under. Empty if there is none.
    std::string why;   // Empty if it is the key.
  };

  std::filesystem::path files() const { return root_ / "files"; }
  std::filesystem::path home() const { return root_ / "home"; }
  std::filesystem::path outbox() const { return root_ / "outbox"; }
  std::filesystem::path tmp() const { return root_ / "tmp"; }
  std::filesystem::path scratch() const { return root_ / "scratch"; }
  std::filesystem::path objects() const { return root_ / "objects"; }
  std::filesystem::path kept() const { return root_ / "kept"; }
  std::filesystem::path kept_home() const { return root_ / "kept-home"; }
  std::filesystem::path secrets_file() const { return private_directory() / "secrets.sealed"; }
  std::filesystem::path origin_file() const { return root_ / Origin::kFile; }
  std::filesystem::path changed_paths_file() const { return private_directory() / "changed"; }
  bool is_confined() const { return isolation_of(turn_.adapter) != Adapter::local; }
  bool is_mounted() const { return has_files_ && is_confined(); }
  std::optional<Account> owner() const;
  Checkouts::Owner checkout_owner() const;
  std::vector<Mount> object_mounts() const;
  // Empties scratch() for it.
  GitContext git_context(const Checkpoint& checkpoint, Deadline deadline) const;

  // In workspace.cpp.
  void begin();
  void take_up();
  void link_objects() const;
  void check_out();
  void reserve_for(const layer::Tree& target, const Checkout& checkout);
  void make_repositories();
  void adopt(Origin origin);
  void add_files();
  void restore_files();
  bool has_tmp() const;
  void remove_tmp() const noexcept;
  void give_back() noexcept;

  // In cached_setup.cpp.
  bool caches_setup() const;
  void take_place();
  layer::Tree given_files() const;
  SetupKey setup_key(const layer::Tree& given) const;
  // Sets either `setup_` or `setup_miss_`.
  void find_setup();
  void use_setup(StoredLayer stored, SetupSnapshot snapshot);
  // Whether it ran setup. If not, another run has stored it meanwhile.
  bool build_setup();
  // Drops `setup_` from the cache if `write`, which reads from it, meets damage. The failure passes on.
  void suspecting_setup(const std::function<void()>& write);
  Checkouts::Owner home_owner() const;
  void check_out_home();
  void survey_home(const Checkpoint& checkpoint);
  void give_back_home() noexcept;

  // In collection.cpp.
  bool has_git_changed() const;
  RunRepository repository() const;
  Work find_work(const Directory& top, const Checkpoint& checkpoint, Deadline deadline, RunLog& log);
  void collect_files(Outcome& outcome, RunLog& log, const Checkpoint& checkpoint, Deadline deadline);
  std::optional<Outbox> open_outbox() const;
  void collect_outbox(Outcome& outcome) const;

  const WorkspaceHost& host_;
  const WorkspaceRequest request_;
  const Conversations::Key key_;
  const std::filesystem::path root_;
  const bool has_files_;
  RunSpace space_;
  const Deadline deadline_;       // Of the task's timeout.
  const Checkpoint check_stop_;   // For the work before the run.
  std::optional<Origin> origin_;  // Unset if there is nothing that a patch could apply to.
  layer::Tree start_;             // What it applies to.
  Checkout checkout_;
  std::vector<Scanned> git_as_written_;
  std::optional<Survey> survey_;  // Set once it is known what the run left.
  std::optional<SetupKey> setup_key_;
  std::optional<SetupMiss> setup_miss_;
  std::optional<CachedSetup> setup_;
  Checkout home_checkout_;
  std::optional<Survey> home_survey_;
  std::unique_ptr<Places::Lease> place_;
  KeptTurn turn_;
  std::optional<KeptTurn> previous_;
  std::optional<bool> changed_files_;
  std::optional<std::vector<std::string>> changed_paths_;  // For the next turn's Work.
  RunCommits commits_to_push_;
  std::optional<std::string> push_obstacle_;
  bool may_be_kept_ = false;
};

}  // namespace trimus::worker
