#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shared/model/redactor.h"
#include "shared/model/secrets.h"

namespace trimus::worker {

// The values that a run must not give away: its own, and those of its conversation's earlier turns, which may
// still lie in the workspace, HOME or the agent's session. Between turns they are in a file, sealed with a
// key that comes with each turn and is never written down.
class ConversationSecrets {
 public:
  // Takes that key out of `secrets`.
  explicit ConversationSecrets(RunSecrets& secrets);

  // The worker's own credentials, which are never saved.
  void add_workers_own(const Environment& credentials);
  // Tells whether those have changed, and not what they are. Empty if there are none.
  std::string digest_of_workers_own(const std::string& salt) const;
  // Adds the values in `file`, if it exists. Throws RunRefused if they cannot be unsealed.
  void recall(const std::filesystem::path& file);
  // Writes nothing if `file` has them all. Throws std::runtime_error.
  void save(const std::filesystem::path& file);

  bool has_earlier_values() const { return has_earlier_values_; }
  Redactor redactor() const;
  // All but the secrets that are allowed in files.
  std::vector<NamedValue> kept_from_files() const;

 private:
  struct Known {
    NamedValue secret;
    bool is_allowed_in_files = false;
  };

  std::string key() const;

  std::optional<std::string> key_;
  std::vector<Known> known_;
  std::vector<NamedValue> workers_own_;
  std::string saved_;  // What the file holds, unsealed.
  bool has_earlier_values_ = false;
};

}  // namespace trimus::worker
