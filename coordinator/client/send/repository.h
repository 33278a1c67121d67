#pragma once

#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "coordinator/client/git/local_git.h"
#include "shared/layer/object_id.h"

// What git knows about a directory that is to be sent. Failures are InvalidInput, since going on without a
// repository's rules would send what they ignore.
namespace trimus::cli {

struct LocalRepository {
  fs::path top;
  std::string prefix;  // The directory's place within it, such as `services/api/`; else empty.
  layer::Hash hash = layer::Hash::sha1;
  layer::ObjectId head;  // Empty before the first commit.
  // In the form of .gitignore: those of the global file, info/exclude and the directories above, as they read
  // in the directory.
  std::string outside_rules;
  bool ignores_directory = false;

  // Nothing if no repository holds git's directory, whose path must be canonical.
  static std::optional<LocalRepository> find(const LocalGit& git);
};

// Whether a directory has a `.git` in it or above it. This runs no git.
bool may_be_in_repository(const fs::path& directory);

// The rules in info/exclude of a repository within `directory`, as they read in `directory`. `nested` ends in
// a slash.
std::string rules_of_nested_repository(const fs::path& directory, const std::string& nested);

// What every clone of the repository has in common, and no credential. Empty if there is nothing.
std::string name_of_project(const LocalGit& git, const LocalRepository& repository);

// The indexes of a directory's repository and of those within it. Threads may share one.
class TrackedFiles {
 public:
  // Starts to read the outermost on another thread.
  explicit TrackedFiles(LocalGit git);

  // Until that thread is done.
  void wait() { index_at(""); }
  // Whether that file is tracked, or some file in that directory. The empty path is the directory itself.
  bool contains(const std::string& path);

 private:
  struct Index {
    std::unique_ptr<const std::string> listing;
    std::vector<std::string_view> paths;  // Within `listing`, in order.
  };

  static Index read_index(const LocalGit& git);
  const Index& index_at(const std::string& directory);

  const LocalGit git_;
  std::mutex mutex_;
  std::map<std::string, std::shared_future<Index>> indexes_;  // By directory, with a final slash.
};

}  // namespace trimus::cli
