#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "worker/workspace/cache/source.h"

namespace trimus::worker {

// A whole tree, as Checkout::sync takes it.
struct TreeWithModes {
  layer::Tree tree;
  std::vector<mode_t> modes;
};

// What a setup left. It is stored as a layer's attachment, since a layer's own entries have no modes, and
// cannot name a `.git`.
struct SetupSnapshot {
  struct Left {
    layer::Entry entry;  // Absent if it was deleted.
    mode_t mode = 0;     // 0 for a link.
  };

  layer::Tree seen;  // What it was given, with the times.
  // Each is in the order of its paths.
  std::vector<Left> files;  // The difference from `seen`.
  std::vector<Left> home;
  std::vector<Left> git;  // The difference within each `.git` that the worker writes.
  // Stands for what the worker had written there, if setup changed any of that.
  std::string git_settings;
  std::vector<std::string> moved;  // Where it moved files that it was given.
  std::int64_t finished_at = 0;    // In nanoseconds.

  static SetupSnapshot read(const layer::Layer& layer);
  // Finishes a layer that has been given the content.
  void write(layer::Writer& writer, layer::Hash hash) const;

  // How `given` differs from what setup saw, in the places that setup changed. It serves only if not at all.
  layer::Tree clashes(const layer::Tree& given) const;
  // Unless `keeps_times`, what setup saw is as old as it was then, and the rest is newer than all it built.
  TreeWithModes laid_over(layer::Tree given, bool keeps_times) const;
  TreeWithModes home_tree() const;
  // Into repositories that the worker has just written.
  void write_git_files(const std::filesystem::path& root, const layer::Layer& layer,
                       const std::optional<Account>& owner) const;
};

}  // namespace trimus::worker
