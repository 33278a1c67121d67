// Finds what a run did to a checkout.
#include "worker/workspace/cache/checkout.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <unordered_map>

#include "shared/archive/archive.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/tree/tree_reader.h"

namespace trimus::worker {
namespace {

// A new file often gets the inode number of one that was just deleted.
bool was_made_before(std::int64_t time, const Directory& parent, const std::string& name) {
  struct statx status{};
  return ::statx(parent.fd(), name.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) == 0 &&
         (status.stx_mask & STATX_BTIME) != 0 &&
         status.stx_btime.tv_sec * 1'000'000'000 + status.stx_btime.tv_nsec < time;
}

bool is_or_holds(const std::set<std::string>& paths, const std::string& path) {
  const auto inside = paths.lower_bound(path + '/');
  return paths.contains(path) || (inside != paths.end() && inside->starts_with(path + '/'));
}

}  // namespace

const Checkout::Known* Checkout::find(const std::string& path) const {
  if (++hint_ >= known_.size() || known_[hint_].entry.path != path) {
    const auto found = std::ranges::lower_bound(
        known_, path, {}, [](const Known& known) -> const std::string& { return known.entry.path; });
    hint_ = static_cast<std::size_t>(found - known_.begin());
  }
  return hint_ < known_.size() && known_[hint_].entry.path == path ? &known_[hint_] : nullptr;
}

const Stamp* Checkout::stamp_of(const layer::Entry& entry) const {
  const Known* known = find(entry.path);
  if (known == nullptr) return nullptr;
  const layer::Version& version = known->entry.version;
  return version.kind == entry.version.kind && version.id == entry.version.id ? &known->stamp : nullptr;
}

std::optional<layer::Version> Checkout::version_of(const Scanned& entry) const {
  const Known* known = find(entry.path);
  if (is_reusable_ && known != nullptr && known->stamp == entry.stamp) return known->entry.version;
  const std::optional<layer::Kind> kind = layer::kind_of(entry.stamp.mode);
  if (!kind) return std::nullopt;
  return layer::Version{.kind = *kind, .size = entry.is_directory() ? 0 : entry.stamp.size};
}

Survey Checkout::survey(const fs::path& root, const layer::Tree& start, const IgnoreRules& rules,
                        std::set<std::string>& tracked, const Checkpoint& checkpoint) const {
  const ScanOptions options{
      .rules = rules,
      .is_tracked =
          [&](const std::string& path) {
            return name_of(path) != ".git" &&
                   (layer::find(start, path).kind != layer::Kind::absent || is_or_holds(tracked, path));
          },
      .must_enter =
          [&](const std::string& path) {
            return std::ranges::binary_search(
                known_, path, {}, [](const Known& known) -> const std::string& { return known.entry.path; });
          },
      .access = Directory::Access::take,
      .checkpoint = checkpoint};
  const Directory top = open_own(root);
  try {
    Survey survey{scan_tree(top, options)};
    std::set<std::string> moved = find_moved(root, survey, start, checkpoint);
    if (moved.empty()) return survey;
    tracked.merge(moved);
    return {scan_tree(top, options), survey.size};
  } catch (const archive::TooLarge& error) {
    throw Oversize(std::string("the workspace is too large to compare, since ") + error.what() +
                   "; name what is generated in .gitignore");
  }
}

// Walks what the scan did not enter, and so it also completes the survey's size.
std::set<std::string> Checkout::find_moved(const fs::path& root, Survey& survey, const layer::Tree& start,
                                           const Checkpoint& checkpoint) const {
  std::unordered_map<std::uint64_t, const Known*> vanished;
  auto found = survey.entries.begin();
  for (const Known& known : known_) {
    while (found != survey.entries.end() && found->path < known.entry.path) ++found;
    const bool is_there = found != survey.entries.end() && found->path == known.entry.path;
    if (!is_there && layer::find(start, known.entry.path).has_content()) vanished[known.stamp.inode] = &known;
  }

  const Directory top(root);
  TreeReader tree(top);
  std::set<std::string> moved;
  const auto was_moved = [&](const Stamp& stamp, const std::string& path, const Directory* parent) {
    const auto origin = vanished.find(stamp.inode);
    if (origin == vanished.end() || S_ISDIR(stamp.mode) || layer::objection_to(path)) return false;
    return stamp.mtime == origin->second->stamp.mtime ||
           was_made_before(synced_at_, parent != nullptr ? *parent : tree.open(parent_of(path)),
                           name_of(path));
  };
  for (const Scanned& entry : survey.entries) {
    survey.size += entry.disk_size;
    if (entry.is_ignored && was_moved(entry.stamp, entry.path, nullptr)) moved.insert(entry.path);
    if (S_ISREG(entry.stamp.mode) && (entry.stamp.mode & S_IRUSR) == 0)
      make_readable(tree.open(parent_of(entry.path)), name_of(entry.path), entry.stamp.mode);
    if (!entry.is_directory() || entry.is_entered) continue;
    walk_tree(tree.open(entry.path + '/'), Directory::Access::take, entry.path + '/',
              [&](const Directory& parent, const std::string& above, const Directory::Entry& inner) {
                checkpoint();
                survey.size += disk_size_of(inner.status);
                if (!vanished.empty() && was_moved(Stamp::of(inner.status), above + inner.name, &parent))
                  moved.insert(above + inner.name);
              });
  }
  return moved;
}

}  // namespace trimus::worker
