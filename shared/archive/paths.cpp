#include "shared/archive/paths.h"

#include <fmt/core.h>

#include <climits>

#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::archive {

std::optional<std::string_view> objection_to_names(std::string_view path) {
  if (path.size() >= PATH_MAX) return "is too long a path";
  for (const std::string& name : components_of(path)) {
    if (name == "..") return "leads out of the directory";
    if (name.size() > NAME_MAX) return "has too long a name";
  }
  return std::nullopt;
}

std::optional<std::string_view> objection_to(std::string_view path) {
  if (path.starts_with('/')) return "is an absolute path";
  if (const auto objection = objection_to_names(path)) return objection;
  for (const std::string& name : components_of(path)) {
    // Its hooks and config would run at the next git command. Some file systems ignore case.
    if (to_lower(name) == ".git") return "belongs to a .git directory, which must be left out";
  }
  return std::nullopt;
}

Components components_of(std::string_view path) {
  Components names = split(path, '/');
  std::erase_if(names, [](const std::string& name) { return name.empty() || name == "."; });
  return names;
}

void count_entry(Totals& totals, std::uint64_t bytes, const Limits& limits) {
  if (++totals.entries > limits.entries)
    throw TooLarge(fmt::format("there are more than {} files", limits.entries));
  if (bytes > limits.bytes - totals.bytes)
    throw TooLarge("the files hold more than " + format_size(limits.bytes));
  totals.bytes += bytes;
}

}  // namespace trimus::archive
