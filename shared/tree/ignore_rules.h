#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace trimus {

// The rules of .gitignore files, as they stand in one directory. The client and the worker both go by these,
// so what is left out on the way in is left out on the way back. Copies are cheap, and threads may share one.
class IgnoreRules {
 public:
  // These, overruled by those in `text`. `directory` is where that file lies: empty, or ending in a slash.
  IgnoreRules with(std::string directory, std::string_view text) const;

  // `path` lies beneath each of those directories. Its parents are not looked at: the caller knows that all
  // within an ignored directory is ignored.
  bool ignores(std::string_view path, bool is_directory) const;

 private:
  struct Rule;
  struct File;

  std::shared_ptr<const File> innermost_;
};

// Whether `path` matches a pattern that is cut at its slashes. `*`, `?` and `[...]` stay within a name, and
// `**` is any number of names.
bool matches_names(const std::vector<std::string>& pattern, std::string_view path);

}  // namespace trimus
