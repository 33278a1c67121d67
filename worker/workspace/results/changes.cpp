#include "worker/workspace/results/changes.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/results/change_set.h"
#include "worker/workspace/results/line_diffs.h"
#include "worker/workspace/results/patch.h"

namespace trimus::worker {
namespace {

// These tell the most that something takes in a layer, where nothing compresses.
constexpr std::uint64_t kMostInEmptyLayer = 256;
std::uint64_t most_for_entry(const std::string& path) { return path.size() + 48; }
std::uint64_t most_for_content(const layer::Version& version) {
  return version.has_content() ? version.size + version.size / 4096 + 48 : 0;
}

std::uint64_t most_for_change(const PathChange& change) {
  return 2 * most_for_entry(change.path()) + most_for_content(change.after.version) +
         (change.is_mergeable ? most_for_content(change.base().version) : 0);
}

// For Manifest::as_sent. Whatever is left out may have changed, and a file that git no longer tracks must
// stay out of commits.
layer::Tree committed_but_as_sent(const Work& work, const ChangeSet& changes) {
  std::set<std::string> paths;
  for (const layer::Commit& commit : work.commits.commits) {
    for (const layer::Entry& file : commit.changes) {
      if (file.version.kind != layer::Kind::submodule && !work.untracked.contains(file.path))
        paths.insert(file.path);
    }
  }
  if (paths.empty()) return {};
  for (const layer::Entry& entry : changes.manifest().entries) paths.erase(entry.path);
  for (const LeftOut& file : changes.left_out()) paths.erase(file.path);
  layer::Tree files;
  for (const std::string& path : paths) files.push_back({path, layer::find(work.start, path)});
  return files;
}

std::uint64_t most_with_commits(const RunCommits& made, const layer::Tree& as_sent, ChangeSet& changes) {
  std::uint64_t size = 0;
  std::unordered_set<layer::ObjectId> held;
  for (const layer::Entry& entry : changes.manifest().entries) {
    if (!entry.version.has_content()) size += 2 * most_for_entry(entry.path);
  }
  for (const PathChange* change : changes.delivered_files()) {
    if (!change->after.version.has_content()) continue;
    size += most_for_change(*change);
    held.insert(change->after.version.id);
  }
  const auto add = [&](const layer::Tree& files) {
    for (const layer::Entry& file : files)
      size += most_for_entry(file.path) +
              (held.insert(file.version.id).second ? most_for_content(file.version) : 0);
  };
  for (const layer::Commit& commit : made.commits) {
    size += 48 * (commit.parents.size() + 1) + commit.author.size() + commit.committer.size() +
            commit.message.size();
    add(commit.changes);
  }
  add(as_sent);
  return size;
}

std::optional<Omission> objection_to_commits(const Work& work, const layer::Tree& as_sent, ChangeSet& changes,
                                             std::uint64_t room, const Collection& collection) {
  if (work.commits.commits.empty()) return std::nullopt;
  const auto because = [](const char* reason, const std::string& why) {
    return Omission{Omission::Part::commits, reason, "the run's commits are left out: " + why};
  };
  if (most_with_commits(work.commits, as_sent, changes) > room) {
    return because(
        Omission::kSizeLimit,
        fmt::format("with the files they are larger than {}, the worker's workspaces.max_result_size",
                    format_size(collection.max_result_size)));
  }
  if (const auto secret = secret_in_commits(work, collection)) return because(Omission::kSecret, *secret);
  for (const layer::Commit& commit : work.commits.commits) {
    if (std::ranges::any_of(commit.changes,
                            [](const auto& file) { return layer::objection_to(file.path).has_value(); }))
      return because(Omission::kUnsupported, "one has a file whose name git would refuse");
  }
  return std::nullopt;
}

// The files that an earlier result changed, and that are now as they were at the start. Whoever applied that
// result needs their content to follow, and may have no other copy of it.
layer::Tree restored_files(const Work& work, const layer::Manifest& manifest, std::uint64_t room) {
  layer::Tree restored;
  for (const std::string& path : work.changed_earlier) {
    const layer::Version sent = layer::find(work.start, path);
    if (!sent.has_content() || layer::find(manifest.before, path).has_content() ||
        most_for_content(sent) > room)
      continue;
    room -= most_for_content(sent);
    restored.push_back({path, sent});
  }
  return restored;
}

// Returns its size.
std::uint64_t write_changes_layer(const Work& work, ChangeSet& changes, const layer::Manifest& manifest,
                                  const layer::Tree& restored, const Collection& collection, int out) {
  layer::Writer writer(out, work.hash);
  const auto add = [&](ContentSource& content, const layer::Entry& file) {
    if (!file.version.has_content() || writer.has(file.version.id)) return;
    if (file.version.size <= layer::kBlockSize) {
      writer.add(file.version.id, content.read_start(file, file.version.size));
    } else if (writer.add(file.version.size, [&](const layer::Sink& take) { content.read(file, take); }) !=
               file.version.id) {
      throw std::runtime_error("a file's content does not match its id");
    }
  };
  const std::vector<PathChange*> files = changes.delivered_files();
  for (const PathChange* change : files) add(changes.new_content(), change->after);
  for (const PathChange* change : files) {
    if (change->is_mergeable) add(changes.old_content(), change->base());
  }
  for (const layer::Entry& file : restored) add(changes.old_content(), file);
  LayerContent committed(layers_of(work), collection.scratch, collection.checkpoint);
  for (const layer::Commit& commit : manifest.commits) {
    for (const layer::Entry& file : commit.changes) add(committed, file);
  }
  for (const layer::Entry& file : manifest.as_sent) add(changes.old_content(), file);
  return writer.finish(manifest);
}

}  // namespace

Collected collect_changes(Work work, const std::set<std::string>& artifacts, const Collection& collection) {
  const TemporaryDirectory scratch(collection.scratch);
  const fs::path patch = scratch.path() / "patch";
  const fs::path layer_file = scratch.path() / "changes";
  const std::uint64_t limit = collection.max_result_size;
  const std::uint64_t room = limit - std::min(limit, kMostInEmptyLayer);

  ChangeSet changes(work, artifacts, collection);
  mark_mergeable(changes);
  changes.fit(room, most_for_change);
  write_patch(changes, work.hash, scratch.path(), collection,
              open_file(patch, O_WRONLY | O_CREAT | O_EXCL).get());

  layer::Manifest manifest = changes.manifest();
  manifest.as_sent = committed_but_as_sent(work, changes);
  const std::optional<Omission> no_commits =
      objection_to_commits(work, manifest.as_sent, changes, room, collection);
  if (no_commits) manifest.as_sent.clear();
  manifest.hash = work.hash;
  manifest.head = work.head;
  manifest.first_commit = work.commits.first_commit;
  const std::uint64_t taken =
      work.changed_earlier.empty()
          ? 0
          : most_with_commits(no_commits ? RunCommits() : work.commits, manifest.as_sent, changes);
  const layer::Tree restored = restored_files(work, manifest, room - std::min(room, taken));
  if (!no_commits) manifest.commits = std::move(work.commits.commits);
  if (write_changes_layer(work, changes, manifest, restored, collection,
                          open_file(layer_file, O_WRONLY | O_CREAT | O_EXCL).get()) > limit) {
    throw Oversize(
        fmt::format("it is larger than {} (workspaces.max_result_size in worker.toml); name what is "
                    "generated in .gitignore",
                    format_size(limit)));
  }

  std::vector<LeftOut> left_out = changes.left_out();
  Collected collected{changes.has_differences(), left_out.empty() && !no_commits};
  for (const layer::Entry& entry : manifest.before) {
    if (entry.version.has_content()) collected.changed.push_back(entry.path);
  }
  for (std::string& path : work.special_files)
    left_out.push_back({.path = std::move(path), .why = "it is a pipe, socket or device"});
  report_left_out(Omission::Part::patch, std::move(left_out), collection.log);
  if (no_commits) {
    collection.log.notice(no_commits->message);
    collection.log.omit(*no_commits);
  }
  collection.run.journal().attach_file(FileKind::patch, patch);
  collection.run.journal().attach_file(FileKind::changes, layer_file);
  return collected;
}

}  // namespace trimus::worker
