#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/os/child_process.h"
#include "shared/time/clock.h"

namespace trimus::worker {

// For a repository's info/attributes, which outranks every .gitattributes: a file is its bytes.
inline constexpr const char* kPlainAttributes = "* -text -filter -ident !eol !diff !working-tree-encoding";
inline constexpr const char* kCommitterName = "Trimus";
inline constexpr const char* kCommitterEmail = "trimus@localhost";

// A git repository that only the worker has written, and the host's git run on it with no setting or variable
// of the host's. Failures are std::runtime_error, with what git said.
class Repository {
 public:
  enum class Hash { sha1, sha256 };
  static Hash hash_of(std::string_view id) { return id.size() == 64 ? Hash::sha256 : Hash::sha1; }

  // No call outlasts `deadline`.
  Repository(std::filesystem::path git, std::filesystem::path path, Deadline deadline)
      : git_(std::move(git)), path_(std::move(path)), deadline_(deadline) {}

  // Makes it, empty, with HEAD at refs/heads/main.
  void create(Hash hash, bool bare) const;
  const std::filesystem::path& path() const { return path_; }

  std::string run(const std::vector<std::string>& arguments) const;
  // Those of `paths` that the .gitignore files beneath `tree`, which must be the worker's own, exclude.
  std::vector<std::string> ignored(const std::filesystem::path& tree,
                                   const std::vector<std::string>& paths) const;
  // These stream git's stdin and its stdout. SIGPIPE must be ignored.
  void feed(const std::vector<std::string>& arguments, const std::function<void(int fd)>& write) const;
  void drain(const std::vector<std::string>& arguments,
             const std::function<void(std::string_view)>& take) const;

 private:
  Command command(const std::vector<std::string>& arguments) const;

  std::filesystem::path git_;
  std::filesystem::path path_;
  Deadline deadline_;
};

}  // namespace trimus::worker
