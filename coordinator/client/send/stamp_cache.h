#pragma once

#include <cstdint>
#include <string>

#include "coordinator/client/send/cache_file.h"
#include "coordinator/client/send/working_tree.h"

namespace trimus::cli {

// The id and verdict of each file of a directory, which hold while its stamp is the same, as in git's index.
class StampCache {
 public:
  StampCache(const fs::path& cache_directory, const WorkingTree& tree, const OwnCredentials& own);

  // Marks the files that it knows as read.
  void recall(WorkingTree& tree);
  // Does nothing while reading the files that have changed takes less time than writing this.
  void remember(const WorkingTree& tree) const;

 private:
  CacheFile file_;
  std::string search_;
  std::uint64_t recalled_work_ = 0;
};

}  // namespace trimus::cli
