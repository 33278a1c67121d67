#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/client/git/local_git.h"

namespace trimus::cli::apply {

// What applying a result asks of git.
class Git : public LocalGit {
 public:
  using LocalGit::LocalGit;

  // The same, but it keeps its index in `scratch`.
  Git with_index_in(const fs::path& scratch) const;
  // The same, but the objects that it writes go to `scratch`.
  Git with_objects_in(const fs::path& scratch) const;
  // The same, with "NAME=VALUE" as one more of git's settings.
  Git with_setting(std::string setting) const;

  // Its output without the last line's end. The second gives nothing if git fails.
  std::string line(const Words& arguments, std::string_view input = {}) const;
  std::optional<std::string> find_line(const Words& arguments) const;

  // Those of the ids, in hex, that name an object of that type here.
  std::set<std::string> existing(const std::set<std::string>& ids, std::string_view type) const;
  // Those of the paths that have a filter, an encoding or `ident`, or any of the `further` attributes.
  // `eol=lf` does not count, since a checkout then changes nothing.
  std::set<std::string> converted(const Words& paths, const Words& further = {}) const;

  struct Merged {
    std::string content;
    bool has_conflicts = false;
  };
  Merged merge(std::string_view ours, std::string_view base, std::string_view theirs,
               const std::string& their_label) const;
};

}  // namespace trimus::cli::apply
