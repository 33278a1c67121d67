#include "worker/programs/base/project_files.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus::worker {
namespace {

constexpr int kMaxLinks = 16;
constexpr int kMostEntriesSearched = 5000;

}  // namespace

std::optional<fs::path> ProjectFiles::follow(const fs::path& name) const {
  fs::path inside;
  int links = 0;
  for (std::deque<fs::path> steps(name.begin(), name.end()); !steps.empty();) {
    const fs::path step = std::move(steps.front());
    steps.pop_front();
    if (step.is_absolute() || (step == ".." && inside.empty())) return std::nullopt;
    if (step.empty() || step == ".") continue;
    inside = step == ".." ? inside.parent_path() : inside / step;
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(root_ / inside, not_a_link);
    if (not_a_link) continue;
    if (++links > kMaxLinks) return std::nullopt;
    inside = inside.parent_path();
    steps.insert(steps.begin(), target.begin(), target.end());
  }
  return inside;
}

bool ProjectFiles::has(const fs::path& name) const {
  const std::optional<fs::path> inside = follow(name);
  std::error_code unknown;
  return !inside || fs::exists(root_ / *inside, unknown) || unknown;
}

std::vector<std::string> ProjectFiles::present(const std::vector<std::string>& names) const {
  std::vector<std::string> found = names;
  std::erase_if(found, [&](const std::string& name) { return !has(name); });
  return found;
}

std::string ProjectFiles::read(const fs::path& name, std::size_t max_bytes) const {
  const std::optional<fs::path> inside = follow(name);
  const fs::path file = root_ / inside.value_or(fs::path());
  std::error_code absent;
  if (!inside || !fs::is_regular_file(file, absent) || ::access(file.c_str(), R_OK) != 0)
    throw InvalidInput("it is not a readable file inside the workspace");
  if (fs::file_size(file) > max_bytes) throw InvalidInput("it is over " + format_size(max_bytes));
  return read_file(file, max_bytes);
}

std::vector<fs::path> ProjectFiles::list(const fs::path& directory, std::string_view extension,
                                         std::size_t most) const {
  std::vector<fs::path> names;
  const std::optional<fs::path> inside = follow(directory);
  if (!inside) throw InvalidInput("it is not a directory inside the workspace");
  std::error_code error;
  for (fs::directory_iterator entry(root_ / *inside, error), end;
       !error && entry != end && names.size() < most; entry.increment(error)) {
    if (entry->path().extension() == extension) names.push_back(directory / entry->path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
    throw InvalidInput("it cannot be listed");
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> ProjectFiles::find_nested(std::string_view name, std::size_t most) const {
  std::vector<std::string> found;
  int searched = 0;
  for (std::deque<fs::path> directories(1); !directories.empty(); directories.pop_front()) {
    const fs::path directory = directories.front();
    std::error_code error;
    for (fs::directory_iterator entry(root_ / directory, error), end; !error && entry != end;
         entry.increment(error)) {
      if (found.size() == most || ++searched > kMostEntriesSearched) return found;
      const std::string leaf = entry->path().filename();
      if (leaf == name && !directory.empty()) found.push_back(directory / leaf);
      std::error_code unreadable;
      if (leaf.starts_with('.') || leaf == "node_modules" || entry->is_symlink(unreadable)) continue;
      if (entry->is_directory(unreadable)) directories.push_back(directory / leaf);
    }
  }
  return found;
}

void name_left_out(AgentCli cli, const std::vector<std::string>& names, RunLog& log) {
  if (names.empty()) return;
  log.notice(
      fmt::format("{0} does not load the repository's {1}; --project-config changes that, in {0}_sandbox",
                  to_string(cli), printable(join(names, ", "))));
}

void refuse_without_rules(const fs::path& name, std::string_view why) {
  throw RunRefused(
      {reason::kRefusedByHost,
       fmt::format("the agent cannot be held to the deny rules of {}: {}", quote(name.native()), why)});
}

}  // namespace trimus::worker
