#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <set>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/programs/base/project_files.h"
#include "worker/programs/claude/claude.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kMaxBytes = 256 * kKiB;
constexpr std::size_t kMaxFiles = 64;
constexpr const char* kNotInside = "it is not a readable file inside the workspace";

// The words that start with @, which claude takes for the paths of further files. At most one too many.
std::vector<std::string> imports_of(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  std::vector<std::string> paths;
  for (std::size_t at = text.find('@'); at != text.npos && paths.size() <= kMaxFiles;
       at = text.find('@', at + 1)) {
    if (at > 0 && kSpace.find(text[at - 1]) == kSpace.npos) continue;
    const std::string_view path = text.substr(at + 1, text.find_first_of(kSpace, at) - at - 1);
    if (!path.empty() && path.front() != '/' && path.front() != '~') paths.emplace_back(path);
  }
  return paths;
}

class NotesReader {
 public:
  NotesReader(const fs::path& project, const std::function<void(const std::string&)>& notice)
      : project_(project), notice_(notice) {}

  void read(std::deque<fs::path> names) {
    for (; !names.empty() && seen_.size() < kMaxFiles; names.pop_front()) {
      const auto file = resolve(names.front());
      if (!file) continue;
      const std::string content = read_file(project_.root() / *file, kMaxBytes);
      notes_ += fmt::format("\n\nThe project's {} says:\n\n{}", printable(names.front().native()), content);
      const std::vector<std::string> imports = imports_of(content);
      for (const std::string& path : imports) names.push_back(file->parent_path() / path);
      if (imports.size() > kMaxFiles)
        notice_(
            fmt::format("only the first {} imports of {} are read", imports.size(), quote(file->native())));
    }
    if (!names.empty()) left_out(names.front(), fmt::format("only the first {} files are read", kMaxFiles));
  }

  const std::string& notes() const { return notes_; }

 private:
  std::optional<fs::path> resolve(const fs::path& name) {
    std::optional<fs::path> inside = project_.follow(name);
    if (!inside && seen_.insert(name).second) return left_out(name, kNotInside);
    if (!inside) return std::nullopt;
    const fs::path file = project_.root() / *inside;
    std::error_code absent;
    if (!fs::exists(file, absent) || !seen_.insert(*inside).second) return std::nullopt;
    if (!fs::is_regular_file(file, absent) || ::access(file.c_str(), R_OK) != 0)
      return left_out(name, kNotInside);
    if (notes_.size() + fs::file_size(file) > kMaxBytes) {
      return left_out(name, "the project's notes would be over " + format_size(kMaxBytes));
    }
    return inside;
  }

  std::nullopt_t left_out(const fs::path& name, const std::string& why) const {
    notice_(fmt::format("{} is not given to the model: {}", quote(name.native()), why));
    return std::nullopt;
  }

  ProjectFiles project_;
  const std::function<void(const std::string&)>& notice_;
  std::set<fs::path> seen_;
  std::string notes_;
};

}  // namespace

std::string read_project_notes(const fs::path& project,
                               const std::function<void(const std::string&)>& notice) {
  NotesReader reader(project, notice);
  reader.read({"CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"});
  if (reader.notes().empty()) reader.read({"AGENTS.md"});
  return reader.notes();
}

}  // namespace trimus::worker
