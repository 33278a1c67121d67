#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "worker/workspace/results/change_set.h"

namespace trimus::worker {

// Nothing if it is not text, which here means that it has a NUL byte.
std::optional<std::uint64_t> count_lines(ContentSource& content, const layer::Entry& file);

// Sets PathChange::is_mergeable.
void mark_mergeable(ChangeSet& changes);

// The hunks of the mergeable files that are delivered. The host's git makes them, in a repository that holds
// only those files, under numbers for names. If there are none, git is not started.
class LineDiffs {
 public:
  // Keeps files in the existing directory `scratch`.
  LineDiffs(ChangeSet& changes, layer::Hash hash, const std::filesystem::path& scratch,
            const Collection& collection);

  void write(const PathChange& change, const layer::Sink& out) const;

 private:
  struct Range {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
  };

  void index(const std::filesystem::path& output, const std::vector<PathChange*>& files);

  UniqueFd output_;
  std::map<const PathChange*, Range> hunks_;
};

}  // namespace trimus::worker
