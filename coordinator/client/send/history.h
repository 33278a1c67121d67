#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/client/send/packer.h"

namespace trimus::cli {

// The commits that `--history` brings: those of the current branch, with the tags that point at them.
// Failures are InvalidInput.
class CommitHistory {
 public:
  using Ids = std::set<std::string>;  // In hex.

  // What a layer of history holds, so that a later one can leave that out.
  struct Held {
    std::string head;
    Ids commits_and_tags;
  };

  // `depth` counts from HEAD, as for `git clone --depth`; unset, it is all. The tree must outlive this, and
  // be the top of a repository that has a commit.
  CommitHistory(const WorkingTree& tree, std::optional<std::size_t> depth);

  // The last layer's, without the pack. It is the same whenever the run would find the same history.
  layer::Manifest description() const;
  Held held() const;
  // False if it holds a commit that is no longer part of the branch, as after an amendment.
  bool can_build_on(const Held& earlier) const;

  // All that `earlier` lacks. Refuses commits that hold Trimus's own credentials, or are over `limit` bytes.
  PackedLayer pack(const Held& earlier, const OwnCredentials& own, std::uint64_t limit,
                   const ReportProgress& progress) const;

 private:
  void find_commits(std::optional<std::size_t> depth);
  void find_refs();
  // A line for each, with its path if it has one.
  std::string list_objects(const Held& earlier) const;

  const LocalGit& git_;
  const layer::ObjectId head_;
  std::vector<std::string> commits_;  // Newest first.
  Ids tags_;                          // The annotated ones.
  std::string shallow_;
  std::string branch_;
  std::string packed_refs_;
};

// Throws InvalidInput unless the tree is the top of a repository.
void require_whole_repository(const WorkingTree& tree);

}  // namespace trimus::cli
