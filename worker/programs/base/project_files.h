#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/programs/base/descriptor.h"

namespace trimus::worker {

// Looks at a workspace's hostile content, while no process of its conversation is alive to change it. It
// never looks outside, or what the submitter is told would show which of the host's files exist. Names are
// relative to the workspace.
class ProjectFiles {
 public:
  explicit ProjectFiles(const std::filesystem::path& project) : root_(std::filesystem::canonical(project)) {}

  const std::filesystem::path& root() const { return root_; }
  // The path with no link left in it, or nothing if the way leaves the project.
  std::optional<std::filesystem::path> follow(const std::filesystem::path& name) const;
  // A link that leads out counts, whatever is there, and so does a name that cannot be looked up.
  bool has(const std::filesystem::path& name) const;
  // Those of the names that it has.
  std::vector<std::string> present(const std::vector<std::string>& names) const;
  // Throws InvalidInput with the cause, unless it is a regular file inside, of at most that size.
  std::string read(const std::filesystem::path& name, std::size_t max_bytes) const;
  // Up to `most` of a directory's entries that have this extension, sorted. Throws InvalidInput if it may
  // have some that cannot be seen.
  std::vector<std::filesystem::path> list(const std::filesystem::path& directory, std::string_view extension,
                                          std::size_t most) const;
  // Up to `most` entries of this name in subdirectories, the nearest first. It gives up in a very large tree.
  std::vector<std::string> find_nested(std::string_view name, std::size_t most) const;

 private:
  std::filesystem::path root_;
};

// Tells the submitter which of the repository's files only `project_config` would load, if any.
void name_left_out(AgentCli cli, const std::vector<std::string>& names, RunLog& log);
// An agent does not start without the repository's deny rules. Throws RunRefused.
[[noreturn]] void refuse_without_rules(const std::filesystem::path& name, std::string_view why);

}  // namespace trimus::worker
