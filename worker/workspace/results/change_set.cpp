#include "worker/workspace/results/change_set.h"

#include <algorithm>

#include "shared/text/strings.h"
#include "shared/tree/parallel.h"
#include "worker/workspace/results/secret_check.h"

namespace trimus::worker {
namespace {

using layer::Kind;

// Leaves room for a directory in front, where the patch is applied.
constexpr std::size_t kLongestPath = 2048;
// How many times the size limit is read at most. Sparse files could keep the worker reading for ever. It is
// more than once, as what is withheld leaves its room to others.
constexpr std::uint64_t kMostLimitsRead = 2;
constexpr std::size_t kFilesForAThread = 8;

// Git refuses its own names, in each spelling that some file system would take for them.
bool is_refused_by_git(const layer::Entry& entry) {
  if (entry.version.kind == Kind::absent) return false;
  if (entry.path.size() > kLongestPath || layer::objection_to(entry.path)) return true;
  std::string path = to_lower(entry.path);
  std::ranges::replace(path, '\\', '/');
  return std::ranges::any_of(split(path, '/'), [&](std::string name) {
    name.resize(std::min(name.size(), name.find(':')));
    name.resize(name.find_last_not_of(". ") + 1);
    return name == ".git" || name == "git~1" ||
           (entry.version.kind == Kind::link && (name == ".gitmodules" || name.starts_with("gitmod~")));
  });
}

void add_directories_above(std::string_view path, std::set<std::string_view>& directories) {
  for (std::size_t slash = path.rfind('/'); slash != path.npos; slash = path.rfind('/')) {
    path = path.substr(0, slash);
    if (!directories.insert(path).second) return;
  }
}

bool is_deletion(const PathChange& change) {
  return change.before.version.has_content() && !change.after.version.has_content();
}

// Such a change follows from those of the files within the directory.
bool is_consequence(const PathChange& change) {
  return !change.before.version.has_content() &&
         (change.is_implied || change.after.version.kind == Kind::absent);
}

}  // namespace

ChangeSet::ChangeSet(const Work& work, const std::set<std::string>& artifacts, const Collection& collection)
    : work_(work),
      collection_(collection),
      old_content_(work.layers, collection.scratch, collection.checkpoint),
      new_content_(work.files, collection.checkpoint) {
  compare(artifacts);
  compute_ids();
  std::erase_if(changes_, [](const PathChange& change) { return change.before == change.after; });
  mark_implied_directories(artifacts);
  for (PathChange& change : changes_) {
    has_differences_ = has_differences_ || !change.is_implied || change.before.version.has_content();
    if (!is_consequence(change) && (is_refused_by_git(change.before) || is_refused_by_git(change.after)))
      change.left_out = {change.path(), Omission::kUnsupported, "git would refuse its name"};
  }
  pair_with_origins(Likeness::rename,
                    [](const PathChange& change) { return !change.before.version.has_content(); });
  withhold_secrets();
  settle();
}

void ChangeSet::compare(const std::set<std::string>& artifacts) {
  for (layer::Entry& now : layer::difference(work_.start, work_.now)) {
    const layer::Version before = layer::find(work_.start, now.path);
    if (before.kind == Kind::absent && now.version.has_content() && artifacts.contains(now.path) &&
        !work_.tracked.contains(now.path)) {
      has_differences_ = true;
    } else {
      changes_.push_back({.before = {now.path, before}, .after = {std::move(now.path), now.version}});
    }
  }
}

void ChangeSet::compute_ids() {
  std::vector<PathChange*> by_size;
  for (PathChange& change : changes_) {
    if (change.after.version.has_content()) by_size.push_back(&change);
  }
  std::ranges::stable_sort(by_size, {}, [](const PathChange* change) { return change->after.version.size; });
  const std::uint64_t limit = collection_.max_result_size;
  std::uint64_t total = 0;
  std::vector<layer::Entry*> unknown;
  for (PathChange* change : by_size) {
    const layer::Version& now = change->after.version;
    // A data set that the run only touched is not missing from the patch.
    const bool may_be_unchanged = now.id.empty() && now.size == change->before.version.size;
    if (!may_be_unchanged && now.size <= limit) total += now.size;
    if (now.size > limit || (!may_be_unchanged && total / kMostLimitsRead > limit))
      change->left_out = too_large(change->path(), now.size, limit);
    if (now.id.empty() && (may_be_unchanged || !change->left_out)) unknown.push_back(&change->after);
  }
  std::ranges::sort(unknown);
  in_parallel(unknown.size(), kFilesForAThread, [&](std::size_t first, std::size_t end) {
    TreeContent content(work_.files, collection_.checkpoint);
    for (std::size_t index = first; index < end; ++index)
      unknown[index]->version.id = content.compute_id(*unknown[index], work_.hash);
  });
}

void ChangeSet::mark_implied_directories(const std::set<std::string>& artifacts) {
  std::set<std::string_view> filled;
  for (const PathChange& change : changes_) add_directories_above(change.path(), filled);
  TreeReader tree(work_.files);
  for (PathChange& change : changes_) {
    if (change.after.version.kind != Kind::directory) continue;
    collection_.checkpoint();
    change.is_implied = filled.contains(change.path()) || artifacts.contains(change.path());
    // One that holds only artifacts or ignored files was not made for its own sake.
    if (!change.is_implied)
      tree.open(change.path() + '/').for_each([&](const Directory::Entry&) { change.is_implied = true; });
  }
}

void ChangeSet::pair_with_origins(Likeness least, const std::function<bool(const PathChange&)>& is_wanted) {
  std::vector<PathChange*> deletions;
  std::vector<PathChange*> wanted;
  FileList gone{old_content_};
  FileList made{new_content_};
  for (PathChange& change : changes_) {
    if (is_deletion(change) && !change.left_out && change.successor == nullptr) {
      deletions.push_back(&change);
      gone.files.push_back(change.before);
    } else if (change.after.version.has_content() && change.origin == nullptr && is_wanted(change)) {
      wanted.push_back(&change);
      made.files.push_back(change.after);
    }
  }
  for (const Origin& found : find_origins(gone, made, least)) {
    PathChange& change = *wanted[found.made];
    change.origin = deletions[found.gone];
    change.origin->successor = &change;
    // `git apply` does not see that a renamed link is gone, and would refuse a directory in its place.
    if (least == Likeness::rename && change.after.version.kind != Kind::link &&
        change.origin->before.version.kind != Kind::link)
      change.percent_alike = found.percent_alike;
  }
}

// The faintest likeness counts, since a secret can outweigh the rest of a small file, and a deletion without
// its other half loses work.
void ChangeSet::seek_origins_of_left_out() {
  const auto is_due = [](const PathChange& change) { return change.left_out && !change.is_origin_sought; };
  if (std::ranges::none_of(changes_, is_due)) return;
  pair_with_origins(Likeness::faint, is_due);
  for (PathChange& change : changes_) change.is_origin_sought = change.left_out.has_value();
}

void ChangeSet::withhold_secrets() {
  if (!collection_.scanner.has_secrets()) return;
  SecretCheck check(new_content_, &work_, collection_);
  std::vector<PathChange*> suspects;
  for (PathChange& change : changes_) {
    if (change.left_out || change.after.version.kind == Kind::absent || change.is_implied) continue;
    change.left_out = check.judge(change.after, change.path());
    if (change.left_out) suspects.push_back(&change);
  }
  seek_origins_of_left_out();
  for (PathChange* change : suspects) {
    if (change->origin != nullptr && !check.judge(change->after, change->origin->path()))
      change->left_out.reset();
  }
}

void ChangeSet::settle() {
  do {
    collection_.checkpoint();
    seek_origins_of_left_out();
    for (const PathChange& change : changes_) {
      if (!change.left_out || change.origin == nullptr || change.origin->left_out) continue;
      change.origin->left_out = {
          change.origin->path(), change.left_out->reason,
          change.left_out->secret
              ? "it may have been renamed to a file that holds a secret, so it is not deleted"
              : "it may have been renamed to a file that is left out, so it is not deleted"};
    }
  } while (leave_out_what_is_blocked());
}

// Returns whether there was any.
bool ChangeSet::leave_out_what_is_blocked() {
  std::vector<std::pair<PathChange*, const char*>> blocked;
  for (const PathChange& kept : changes_) {
    if (!kept.left_out || kept.before.version.kind == Kind::absent) continue;
    const auto at_or_after = [&](std::string_view path) {
      return std::ranges::lower_bound(changes_, path, {}, &PathChange::path);
    };
    const std::string& path = kept.path();
    for (std::size_t slash = path.find('/'); slash != path.npos; slash = path.find('/', slash + 1)) {
      const auto above = at_or_after(std::string_view(path).substr(0, slash));
      if (above->path() == path.substr(0, slash) && above->after.version.has_content())
        blocked.emplace_back(&*above, kept.left_out->reason);
    }
    if (kept.after.version.kind != Kind::directory) continue;
    for (auto within = at_or_after(path + '/'), end = at_or_after(path + char{'/' + 1}); within != end;
         ++within) {
      if (!within->is_implied) blocked.emplace_back(&*within, kept.left_out->reason);
    }
  }
  std::erase_if(blocked, [](const auto& found) { return found.first->left_out.has_value(); });
  for (const auto& [change, reason] : blocked)
    change->left_out = {change->path(), reason, "a file that is not deleted is in its way"};
  return !blocked.empty();
}

std::vector<PathChange*> ChangeSet::delivered_files() {
  std::vector<PathChange*> files;
  for (PathChange& change : changes_) {
    if (!change.left_out && (change.before.version.has_content() || change.after.version.has_content()))
      files.push_back(&change);
  }
  return files;
}

void ChangeSet::fit(std::uint64_t room, const std::function<std::uint64_t(const PathChange&)>& cost_of) {
  std::vector<std::pair<std::uint64_t, PathChange*>> costs;
  std::uint64_t directories = 0;
  for (PathChange& change : changes_) {
    if (change.left_out || change.successor != nullptr) continue;
    const std::uint64_t cost = cost_of(change) + (change.origin != nullptr ? cost_of(*change.origin) : 0);
    if (is_consequence(change)) {
      directories += cost;
    } else {
      costs.emplace_back(cost, &change);
    }
  }
  // Those of files that are left out take no room in the end, so they must not push out all else.
  room -= std::min(directories, room / 2);
  std::ranges::sort(costs);
  for (const auto& [cost, change] : costs) {
    if (cost <= room) {
      room -= cost;
    } else {
      change->left_out = too_large(change->path(), change->after.version.size, collection_.max_result_size);
    }
  }
  settle();
}

std::set<std::string_view> ChangeSet::directories_that_stay() const {
  std::set<std::string_view> directories;
  for (const PathChange& change : changes_) {
    const layer::Version& version = change.left_out ? change.before.version : change.after.version;
    if (version.kind != Kind::absent && (change.left_out || !change.is_implied))
      add_directories_above(change.path(), directories);
  }
  return directories;
}

layer::Manifest ChangeSet::manifest() const {
  const std::set<std::string_view> needed = directories_that_stay();
  layer::Manifest manifest;
  for (const PathChange& change : changes_) {
    if (change.left_out) continue;
    layer::Version version = change.is_implied ? layer::Version() : change.after.version;
    if (needed.contains(change.path())) version = {Kind::directory};
    if (version == change.before.version) continue;
    manifest.entries.push_back({change.path(), version});
    manifest.before.push_back(change.before);
  }
  return manifest;
}

std::vector<LeftOut> ChangeSet::left_out() const {
  std::vector<LeftOut> files;
  for (const PathChange& change : changes_) {
    if (change.left_out) files.push_back(*change.left_out);
  }
  return files;
}

}  // namespace trimus::worker
