#include "shared/tree/ignore_rules.h"

#include <fnmatch.h>

#include <optional>
#include <ranges>

#include "shared/tree/ignore_pattern.h"

namespace trimus {
namespace {

// Most patterns are a plain name or `*.extension`, and each is tried on every untracked file.
bool matches_name(const std::string& pattern, std::string_view name) {
  const std::size_t special = pattern.find_last_of("*?[\\");
  if (special == std::string::npos) return name == pattern;
  if (special == 0 && pattern[0] == '*') return name.ends_with(std::string_view(pattern).substr(1));
  return ::fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0;
}

}  // namespace

struct IgnoreRules::Rule : IgnorePattern {};

struct IgnoreRules::File {
  std::string directory;
  std::vector<Rule> rules;
  std::shared_ptr<const File> outer;
};

IgnoreRules IgnoreRules::with(std::string directory, std::string_view text) const {
  File file{.directory = std::move(directory), .outer = innermost_};
  for (IgnorePattern& pattern : IgnorePattern::parse_all(text)) file.rules.push_back({std::move(pattern)});
  IgnoreRules rules;
  rules.innermost_ = std::make_shared<const File>(std::move(file));
  return rules;
}

bool IgnoreRules::ignores(std::string_view path, bool is_directory) const {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const File* file = innermost_.get(); file != nullptr; file = file->outer.get()) {
    for (const Rule& rule : std::views::reverse(file->rules)) {
      if (rule.is_for_directories && !is_directory) continue;
      if (rule.is_anchored ? matches_names(rule.names, path.substr(file->directory.size()))
                           : matches_name(rule.names.front(), name))
        return !rule.is_exception;
    }
  }
  return false;
}

// On a mismatch, only the latest `**` takes one more name. Going back further cannot help.
bool matches_names(const std::vector<std::string>& pattern, std::string_view path) {
  const auto after_name = [&](std::size_t at) { return std::min(path.find('/', at), path.size()) + 1; };
  std::size_t next = 0;
  std::optional<std::pair<std::size_t, std::size_t>> retry;
  for (std::size_t at = 0; at <= path.size();) {
    if (next < pattern.size() && pattern[next] == kAnyNames) {
      retry = {++next, at};
    } else if (next < pattern.size() &&
               matches_name(pattern[next], path.substr(at, after_name(at) - 1 - at))) {
      ++next;
      at = after_name(at);
    } else if (retry) {
      next = retry->first;
      at = retry->second = after_name(retry->second);
    } else {
      return false;
    }
  }
  while (next < pattern.size() && pattern[next] == kAnyNames) ++next;
  return next == pattern.size();
}

}  // namespace trimus
