#pragma once

#include <string>
#include <vector>

#include "coordinator/client/credentials.h"
#include "coordinator/client/profile.h"
#include "coordinator/client/working_tree.h"

namespace trimus::cli {

// Takes credentials out of a workspace. Trimus's own would give a run the whole instance, so they always go.
// Other likely ones stay if the user has chosen them, by tracking them or with `--include`.
class CredentialFilter {
 public:
  // Reads the encryption keys of this host's instances, if it may, in order to know a copy of one.
  CredentialFilter(const Profile& profile, const Environment& environment);

  // The state directories of coordinators and workers. It is quick, so it can come before the size check.
  void remove_state(WorkingTree& tree);
  // Reads every file, on several threads. Throws std::system_error.
  void remove_credentials(WorkingTree& tree);

  // Lines that name what was taken out.
  std::vector<std::string> report() const;

 private:
  void learn_key_in(const fs::path& directory);

  OwnCredentials own_;
  std::vector<std::string> own_findings_;
  std::vector<std::string> likely_paths_;
};

}  // namespace trimus::cli
