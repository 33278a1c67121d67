#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "worker/workspace/results/changes.h"
#include "worker/workspace/results/content_source.h"
#include "worker/workspace/results/left_out.h"
#include "worker/workspace/results/origins.h"

namespace trimus::worker {

// What a run did at one path, which both entries have.
struct PathChange {
  layer::Entry before;
  layer::Entry after;
  std::optional<LeftOut> left_out;
  // A new directory that is delivered only if something within it is.
  bool is_implied = false;
  // The deleted file from which this one may have been made. The two are delivered together, or neither is.
  PathChange* origin = nullptr;
  PathChange* successor = nullptr;  // The other way.
  unsigned percent_alike = 0;       // Set if the patch shows the two as a rename.
  bool is_origin_sought = false;
  // Both it and its base are text of a size that can be compared, and merged, line by line.
  bool is_mergeable = false;

  const std::string& path() const { return after.path; }
  bool is_rename() const { return percent_alike > 0; }
  bool is_renamed_away() const { return successor != nullptr && successor->is_rename(); }
  // What the patch compares it with.
  const layer::Entry& base() const { return is_rename() ? origin->before : before; }
};

// All that differs between a run's start and its end, and which of that is delivered. Whatever is left out
// stays as it was at the start, and the rest always makes a whole tree with it.
class ChangeSet {
 public:
  // Reads the files that have no id. Leaves out those that no result can hold or that newly hold a secret,
  // and passes over new ones in `artifacts`. `work` and `collection` must outlive it.
  ChangeSet(const Work& work, const std::set<std::string>& artifacts, const Collection& collection);

  bool has_differences() const { return has_differences_; }
  // In the order of their paths, and without those that concern only directories.
  std::vector<PathChange*> delivered_files();
  // Keeps the cheapest changes that fit in `room`. It asks for the costs in the order of the paths.
  void fit(std::uint64_t room, const std::function<std::uint64_t(const PathChange&)>& cost_of);

  // Only `entries` and `before` are set.
  layer::Manifest manifest() const;
  std::vector<LeftOut> left_out() const;

  ContentSource& old_content() { return old_content_; }
  ContentSource& new_content() { return new_content_; }

 private:
  void compare(const std::set<std::string>& artifacts);
  void mark_implied_directories(const std::set<std::string>& artifacts);
  void compute_ids();
  void pair_with_origins(Likeness least, const std::function<bool(const PathChange&)>& is_wanted);
  void seek_origins_of_left_out();
  void withhold_secrets();
  void settle();
  bool leave_out_what_is_blocked();
  std::set<std::string_view> directories_that_stay() const;

  const Work& work_;
  const Collection& collection_;
  LayerContent old_content_;
  TreeContent new_content_;
  std::vector<PathChange> changes_;
  bool has_differences_ = false;
};

}  // namespace trimus::worker
