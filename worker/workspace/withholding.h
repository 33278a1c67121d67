#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/workspace/left_out.h"
#include "worker/workspace/repository.h"
#include "worker/workspace/secret_scanner.h"
#include "worker/workspace/snapshot.h"
#include "worker/workspace/tree_reader.h"

namespace trimus::worker {

// Keeps back the files of a tree into which a run newly wrote a secret: in their content, their name, or a
// link's target. It never changes the tree.
class Withholding {
 public:
  // What the tree held before the run.
  struct Originals {
    const Repository* repository = nullptr;
    TrackedFiles files;
  };

  // All that it is given by reference must outlive it.
  Withholding(const SecretScanner& scanner, const Directory& tree, Originals originals,
              const Checkpoint& checkpoint)
      : scanner_(scanner), tree_(tree), originals_(std::move(originals)), checkpoint_(checkpoint) {}

  // Removes them from `paths`.
  std::vector<LeftOut> from_list(std::vector<std::string>& paths);
  // Puts them back as the commit `base` has them, on kSnapshotBranch of `repository`. A rename is undone
  // whole.
  std::vector<LeftOut> from_snapshot(const Repository& repository, const std::string& base);

 private:
  std::optional<LeftOut> judge(const std::string& path, const std::string& original);
  std::optional<std::string> new_secret_in_name(const std::string& path, const std::string& original) const;
  bool is_unchanged(const std::string& path, const TrackedFile& original);
  std::optional<LeftOut> judge_content(const std::string& path, const std::string& original);

  const SecretScanner& scanner_;
  TreeReader tree_;
  const Originals originals_;
  const Checkpoint& checkpoint_;
};

}  // namespace trimus::worker
