#include "shared/layer/tree.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <set>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/text/utf8.h"

namespace trimus::layer {
namespace {

constexpr std::string_view kGitModes[] = {"000000", "100644", "100755", "120000", "040000", "160000"};

std::string_view directory_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

// HFS+ passes over these in a name, and so does Linux where it folds case.
bool is_invisible(char32_t code) {
  return code == 0xAD || (code >= 0x200B && code <= 0x200F) || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2060 && code <= 0x206F) || (code >= 0xFE00 && code <= 0xFE0F) || code == 0xFEFF;
}

// Whether some file system takes the name for `.git`. NTFS knows it as `git~1` too, drops dots and spaces at
// the end, starts a stream's name at a colon, and divides a path at a backslash.
bool passes_for_git(std::string_view name) {
  // Every path of a large tree comes through here, and few get further.
  const auto is_ascii = [](char byte) { return static_cast<unsigned char>(byte) < 0x80; };
  if (!name.starts_with('.') && name.find('~') == name.npos && name.find('\\') == name.npos &&
      (name.empty() || is_ascii(name.front())))
    return false;
  std::string visible;
  while (!name.empty()) {
    const auto [code, length] = first_character(name);
    if (!is_invisible(code)) visible += name.front();
    name.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return std::ranges::any_of(split(to_lower(visible), '\\'), [](std::string_view part) {
    part = part.substr(0, part.find(':'));
    part = part.substr(0, part.find_last_not_of(". ") + 1);
    return part == ".git" || part == "git~1";
  });
}

void require_whole(const Tree& tree) {
  std::string_view checked;
  for (const Entry& entry : tree) {
    const std::string_view directory = directory_of(entry.path);
    if (directory.empty() || directory == checked) continue;
    if (find(tree, directory).kind != Kind::directory)
      throw InvalidInput(quote(entry.path) + " needs a directory where " + quote(directory) +
                         " is a link, a file or missing");
    checked = directory;
  }
}

// Calls `visit(left, right)` for each path of either tree, with null for a side that lacks it.
template <class Visit>
void side_by_side(const Tree& left, const Tree& right, const Visit& visit) {
  auto one = left.begin();
  auto other = right.begin();
  while (one != left.end() || other != right.end()) {
    const int order = one == left.end() ? 1 : other == right.end() ? -1 : one->path.compare(other->path);
    visit(order <= 0 ? &*one : nullptr, order >= 0 ? &*other : nullptr);
    if (order <= 0) ++one;
    if (order >= 0) ++other;
  }
}

}  // namespace

std::optional<Kind> kind_of(mode_t mode) {
  if (S_ISREG(mode)) return (mode & S_IXUSR) != 0 ? Kind::executable : Kind::file;
  if (S_ISLNK(mode)) return Kind::link;
  return S_ISDIR(mode) ? std::optional(Kind::directory) : std::nullopt;
}

Kind parse_git_mode(std::string_view mode) {
  const auto* found = std::ranges::find(kGitModes, mode);
  if (found == std::end(kGitModes)) throw InvalidInput(quote(mode) + " is not a mode of git's");
  return static_cast<Kind>(found - std::begin(kGitModes));
}

std::string_view git_mode_of(Kind kind) { return kGitModes[static_cast<std::size_t>(kind)]; }

Version find(const Tree& tree, std::string_view path) {
  const auto found = std::ranges::lower_bound(tree, path, {}, &Entry::path);
  return found != tree.end() && found->path == path ? found->version : Version();
}

Tree difference(const Tree& from, const Tree& to) {
  Tree changes;
  side_by_side(from, to, [&](const Entry* before, const Entry* after) {
    if (after == nullptr) {
      changes.push_back({.path = before->path});
    } else if (before == nullptr || before->version != after->version) {
      changes.push_back(*after);
    }
  });
  return changes;
}

Tree overlay(const Tree& whole, const Tree& changes) {
  Tree result;
  result.reserve(whole.size() + changes.size());
  side_by_side(whole, changes, [&](const Entry* below, const Entry* above) {
    const Entry& entry = above != nullptr ? *above : *below;
    if (entry.version.kind != Kind::absent) result.push_back(entry);
  });
  require_whole(result);
  return result;
}

Tree make_whole(Tree entries) {
  // One short, compressed path can imply thousands of long ones.
  constexpr std::size_t kMostDirectoryMemory = 64 * kMiB;
  std::size_t memory = 0;
  std::set<std::string_view> directories;
  for (const Entry& entry : entries) {
    for (auto above = directory_of(entry.path); !above.empty() && directories.insert(above).second;
         above = directory_of(above)) {
      memory += sizeof(Entry) + above.size();
      if (memory > kMostDirectoryMemory)
        throw InvalidInput("the files lie in too many directories, or too deep");
    }
  }
  Tree implied;
  for (const std::string_view path : directories) implied.push_back({std::string(path), {Kind::directory}});
  std::ranges::reverse(entries);
  std::ranges::stable_sort(entries, {}, &Entry::path);
  entries.erase(std::ranges::unique(entries, {}, &Entry::path).begin(), entries.end());
  return overlay(implied, entries);
}

std::uint64_t size_of(const Tree& tree) {
  std::uint64_t size = 0;
  for (const Entry& entry : tree) size += entry.version.size;
  return size;
}

std::optional<std::string_view> objection_to(std::string_view path) {
  if (path.size() >= PATH_MAX) return "is too long a path";
  for (std::size_t at = 0; at <= path.size();) {
    const std::string_view name = path.substr(at, path.find('/', at) - at);
    if (name.empty() || name == "." || name == ".." || name.find('\0') != name.npos)
      return "is not a plain, relative path";
    if (name.size() > NAME_MAX) return "has too long a name";
    // Its hooks and settings would run at the next git command.
    if (passes_for_git(name)) return "has a name that git keeps for itself";
    at += name.size() + 1;
  }
  return std::nullopt;
}

}  // namespace trimus::layer
