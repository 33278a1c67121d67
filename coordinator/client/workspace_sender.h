#pragma once

#include <optional>

#include "coordinator/client/api.h"
#include "coordinator/client/progress_bar.h"
#include "coordinator/client/send/credential_filter.h"
#include "coordinator/client/send/sent_layers.h"
#include "coordinator/client/send/stamp_cache.h"
#include "shared/json/field.h"

namespace trimus::cli {

// Gets a directory to the coordinator as layers, sending only what that lacks.
class WorkspaceSender {
 public:
  // Scans the directory that `workspace.path` names. It builds only on layers that were sent for the same
  // `audience`, since those still hold what has been edited or deleted. `api` must outlive it. Throws
  // InvalidInput.
  WorkspaceSender(Api& api, const Field& workspace, std::string audience);

  // Says what is left out, and gives the task's `workspace`.
  Json send();
  // The same, but relies on nothing that was sent earlier.
  Json send_afresh();
  // Whether another task's `workspace` gives a run just what this would, whatever its layers are.
  bool is_same_as(const Json& workspace);
  // Saves what it has learnt for the next command. It does not use the Api, so any thread may call it.
  void remember() const;

 private:
  CacheFile first_layer_file() const;
  CacheFile history_file() const;
  void ask_coordinator(const fs::path& directory);
  bool is_still_there(const protocol::FileIdentity& upload);
  const ProjectKey& project();
  std::optional<FirstLayer> fetch_first_layer(const ProjectKey& project);
  layer::Manifest fetch_manifest(const std::string& sha256);
  Json send_layers();
  Json send_files();
  Json send_history();
  ReportProgress progress();
  [[noreturn]] void refuse_size(std::string_view cause) const;

  Api& api_;
  const std::string audience_;
  const Environment environment_ = current_environment();
  fs::path cache_directory_;
  std::string sender_;  // Tells this directory, coordinator, token and audience from others.
  std::uint64_t limit_ = 0;
  std::optional<std::size_t> depth_;

  std::optional<WorkingTree> tree_;
  CredentialFilter filter_;
  std::optional<StampCache> stamps_;
  std::optional<CommitHistory> history_;
  std::optional<FirstLayer> first_;
  std::optional<SentHistory> sent_history_;
  std::optional<ProjectKey> project_;
  bool has_reported_ = false;
  bool is_first_new_ = false;
  bool is_history_new_ = false;
  std::optional<ProgressBar> bar_;
};

}  // namespace trimus::cli
