#pragma once

#include <string>
#include <vector>

#include "coordinator/client/send/credentials.h"
#include "coordinator/client/send/working_tree.h"

namespace trimus::cli {

// Keeps credentials out of a workspace. Trimus's own would give a run the whole instance, so they always go.
// Other likely ones stay if the user has chosen them, by tracking them or with `--include`.
class CredentialFilter {
 public:
  // Reads the encryption keys in these directories, if it may, in order to know a copy of one.
  CredentialFilter(const std::vector<fs::path>& state_directories, const Environment& environment);

  // Takes out the state directories of coordinators and workers, and learns their keys. It is quick, so it
  // can come before the size check.
  void remove_state(WorkingTree& tree);
  // What to search each file for, after that.
  const OwnCredentials& own() const { return own_; }

  // Lines that name what is left out, once the files have been read.
  std::vector<std::string> report(const WorkingTree& tree) const;

 private:
  void learn_key_in(const fs::path& directory);

  OwnCredentials own_;
  std::vector<std::string> removed_;
};

}  // namespace trimus::cli
