#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "worker/workspace/git/git.h"
#include "worker/workspace/request.h"

namespace trimus::worker {

// What a conversation began with, as each of its turns needs to know it.
struct Origin {
  static constexpr const char* kFile = "private/origin.json";  // In a conversation's directory.

  Source source;
  std::optional<StoredLayer> changes;  // Another task's work, which lies on top.
  std::optional<StoredLayer> setup;    // What a cached setup left, which lies on top of that.
  layer::ObjectId first_commit;        // HEAD as the first run found it.
  // Paths beyond the source's that come back even if they are ignored.
  std::set<std::string> tracked;

  // Downloads or clones whatever the cache lacks.
  static Origin fetch(const WorkspaceRequest& request, const GitContext& context);
  // From the task's tar archive, which is open as `file`.
  static Origin from_archive(int file, const WorkspaceRequest& request, const GitContext& context);
  // From the base.git of a conversation that was kept in the first format.
  static Origin from_repository(const std::filesystem::path& repository, const std::filesystem::path& git,
                                const GitContext& context);
  // Throws if the cache has lost a part. The histories keep only their heads and objects.
  static Origin load(const std::filesystem::path& file, Cache& cache, const CompanyId& company);
  // What load() will need, as far as the cache has it. It opens no layer.
  static std::vector<Cache::Hold> items_of(const std::filesystem::path& file, Cache& cache,
                                           const CompanyId& company);
  void save(const std::filesystem::path& file) const;

  // Those of the source, and `changes`.
  std::vector<StoredLayer> layers() const;
  // All that it needs of the cache.
  std::vector<Cache::Hold> items() const;
  const History* top_history() const;
  // Without real commits, the run's git reads the files' first content from packs of the layers.
  bool reads_layers() const { return !source.layers.empty() && top_history() == nullptr; }
  // On the host, each directory from which the run's git reads objects. Those packs are in `of_layers`.
  std::vector<std::filesystem::path> object_directories(const std::filesystem::path& of_layers) const;
  std::string ignore_rules() const;
};

}  // namespace trimus::worker
