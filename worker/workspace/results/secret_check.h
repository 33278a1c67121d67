#pragma once

#include <optional>
#include <string>

#include "worker/workspace/results/changes.h"
#include "worker/workspace/results/content_source.h"
#include "worker/workspace/results/left_out.h"

namespace trimus::worker {

// Tells whether a run newly wrote a secret into a file: in its content, its name, or a link's target.
class SecretCheck {
 public:
  // `work` is null if the files had no earlier state. All three must outlive it.
  SecretCheck(ContentSource& files, const Work* work, const Collection& collection);

  // Why it must be withheld, if so. It may hold what the run was given at the path `original`.
  std::optional<LeftOut> judge(const layer::Entry& file, const std::string& original);

 private:
  layer::Version given(std::string_view path) const;
  std::optional<std::string> new_secret_in_name(const std::string& path, const std::string& original) const;
  bool is_unchanged(const layer::Entry& file, const layer::Version& original);

  ContentSource& files_;
  const Work* work_;
  const SecretScanner& scanner_;
  LayerContent originals_;
};

}  // namespace trimus::worker
