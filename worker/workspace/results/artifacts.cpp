#include "worker/workspace/results/artifacts.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "shared/archive/paths.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

constexpr const char* kAnyDepth = "**";

class Search {
 public:
  Search(const std::vector<std::string>& patterns, const Checkpoint& checkpoint, Artifacts& found)
      : checkpoint_(checkpoint), found_(found) {
    std::ranges::transform(patterns, std::back_inserter(patterns_), archive::components_of);
  }

  // Returns the indexes of the patterns that matched.
  std::set<std::size_t> run(const Directory& files) {
    Positions start;
    for (std::size_t pattern = 0; pattern < patterns_.size(); ++pattern) reach({pattern, 0}, start);
    search(files, "", start, 0);
    return matched_;
  }

 private:
  // A pattern, and how many of its names the path so far has used up.
  using Position = std::pair<std::size_t, std::size_t>;
  using Positions = std::set<Position>;

  bool is_end(const Position& at) const { return at.second == patterns_[at.first].size(); }
  bool is_any_depth(const Position& at) const {
    return !is_end(at) && patterns_[at.first][at.second] == kAnyDepth;
  }

  void reach(Position at, Positions& positions) const {
    while (positions.insert(at).second && is_any_depth(at)) ++at.second;
  }

  Positions advance(const Positions& positions, const std::string& name) const {
    Positions next;
    for (const Position& at : positions) {
      if (is_end(at) || is_any_depth(at)) {
        reach(at, next);
      } else if (::fnmatch(patterns_[at.first][at.second].c_str(), name.c_str(), 0) == 0) {
        reach({at.first, at.second + 1}, next);
      }
    }
    return next;
  }

  void search(const Directory& directory, const std::string& prefix, const Positions& positions, int depth) {
    if (depth > kMaxDepth) throw Oversize(fmt::format("they lie more than {} directories deep", kMaxDepth));
    directory.for_each([&](const Directory::Entry& entry) {
      checkpoint_();
      const Positions next = advance(positions, entry.name);
      if (next.empty()) return;
      if (to_lower(entry.name) == ".git") {
        found_.repositories.push_back(prefix + entry.name);
      } else if (entry.is_file() || entry.is_link()) {
        add(prefix + entry.name, next, found_.paths);
      } else if (const auto child = directory.enter(entry.name, Directory::Access::take)) {
        const std::size_t before = count();
        search(*child, prefix + entry.name + '/', next, depth + 1);
        if (count() == before) add(prefix + entry.name, next, found_.directories);
      }
    });
  }

  std::size_t count() const { return found_.paths.size() + found_.directories.size(); }

  void add(std::string path, const Positions& positions, std::vector<std::string>& list) {
    bool is_wanted = false;
    for (const Position& at : positions) {
      if (!is_end(at)) continue;
      matched_.insert(at.first);
      is_wanted = true;
    }
    if (is_wanted) list.push_back(std::move(path));
    if (const std::uint64_t most = archive::Limits().entries; count() > most) {
      throw Oversize(fmt::format("they are more than {} files", most));
    }
  }

  const Checkpoint& checkpoint_;
  Artifacts& found_;
  std::vector<std::vector<std::string>> patterns_;
  std::set<std::size_t> matched_;
};

}  // namespace

Artifacts find_artifacts(const Directory& files, const std::vector<std::string>& patterns,
                         const Checkpoint& checkpoint) {
  Artifacts found;
  const std::set<std::size_t> matched = Search(patterns, checkpoint, found).run(files);
  for (std::size_t index = 0; index < patterns.size(); ++index) {
    if (!matched.contains(index)) found.unmatched.push_back(patterns[index]);
  }
  return found;
}

std::vector<std::string> remove_clashes(std::vector<std::string>& paths,
                                        const std::vector<std::string>& others) {
  const std::set<std::string_view> taken(others.begin(), others.end());
  const auto fits = [&](const std::string& path) {
    for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
      if (taken.contains(std::string_view(path).substr(0, end))) return false;
    }
    const std::string directory = path + '/';
    const auto next = taken.lower_bound(directory);
    return !taken.contains(path) && (next == taken.end() || !next->starts_with(directory));
  };
  const auto rest = std::partition(paths.begin(), paths.end(), fits);
  std::vector<std::string> clashes(rest, paths.end());
  paths.erase(rest, paths.end());
  return clashes;
}

}  // namespace trimus::worker
