#include "worker/workspace/setup/snapshot.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "shared/layer/encoding.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/tree/scan.h"
#include "shared/tree/tree_reader.h"

namespace trimus::worker {
namespace {

using Left = SetupSnapshot::Left;

constexpr const char* kAttachment = "setup 1";

const std::string& path_of(const Left& left) { return left.entry.path; }

void encode(const layer::Entry& entry, layer::Encoder& out) {
  out.text(entry.path);
  out.number(static_cast<std::uint64_t>(entry.version.kind));
  out.text(entry.version.id.raw());
  out.number(entry.version.size);
  out.number(static_cast<std::uint64_t>(std::max<std::int64_t>(entry.mtime, 0)));
}

layer::Entry decode_entry(layer::Decoder& in) {
  layer::Entry entry{std::string(in.text())};
  entry.version.kind =
      static_cast<layer::Kind>(in.number(static_cast<std::uint64_t>(layer::Kind::directory)));
  if (const std::string_view id = in.text(); !id.empty()) entry.version.id = layer::ObjectId::from_raw(id);
  entry.version.size = in.number();
  entry.mtime = static_cast<std::int64_t>(in.number(INT64_MAX));
  return entry;
}

// Entries that differ keep their order in time, which an archive may have given them.
void date_against(const layer::Tree& seen, std::int64_t finished_at, layer::Tree& given) {
  // Python compares whole seconds.
  constexpr std::int64_t kSecond = 1'000'000'000;
  std::map<std::int64_t, std::vector<layer::Entry*>> differing;
  auto old = seen.begin();
  for (layer::Entry& entry : given) {
    while (old != seen.end() && old->path < entry.path) ++old;
    const bool was_seen = old != seen.end() && old->path == entry.path;
    if (was_seen && old->version == entry.version) {
      entry.mtime = old->mtime;
      continue;
    }
    differing[entry.mtime].push_back(&entry);
    if (was_seen) entry.mtime = std::max(entry.mtime, old->mtime + kSecond);
  }
  for (std::int64_t earliest = finished_at; const auto& [time, entries] : differing) {
    ++earliest;
    for (layer::Entry* entry : entries) entry->mtime = std::max(entry->mtime, earliest);
  }
}

}  // namespace

void SetupSnapshot::write(layer::Writer& writer, layer::Hash hash) const {
  layer::Encoder out;
  out.number(seen.size());
  for (const layer::Entry& entry : seen) encode(entry, out);
  for (const std::vector<Left>* list : {&files, &home, &git}) {
    out.number(list->size());
    for (const Left& left : *list) {
      encode(left.entry, out);
      out.number(left.mode);
    }
  }
  out.number(moved.size());
  for (const std::string& path : moved) out.text(path);
  out.text(git_settings);
  out.number(static_cast<std::uint64_t>(finished_at));
  const layer::Version version{layer::Kind::file, writer.add(out.bytes()), out.bytes().size()};
  writer.finish({.hash = hash, .attachments = {{kAttachment, version}}});
}

SetupSnapshot SetupSnapshot::read(const layer::Layer& layer) {
  constexpr std::uint64_t kMostEntries = 4 * kMaxScanned;
  const std::string bytes = layer::ContentReader({&layer}).read(layer.manifest().attachments.at(kAttachment));
  layer::Decoder in(bytes);
  SetupSnapshot snapshot;
  snapshot.seen.resize(in.number(kMostEntries));
  for (layer::Entry& entry : snapshot.seen) entry = decode_entry(in);
  for (std::vector<Left>* list : {&snapshot.files, &snapshot.home, &snapshot.git}) {
    list->resize(in.number(kMostEntries));
    for (Left& left : *list) left = {decode_entry(in), static_cast<mode_t>(in.number(ALLPERMS))};
  }
  snapshot.moved.resize(in.number(kMostEntries));
  for (std::string& path : snapshot.moved) path = in.text();
  snapshot.git_settings = in.text();
  snapshot.finished_at = static_cast<std::int64_t>(in.number(INT64_MAX));
  return snapshot;
}

layer::Tree SetupSnapshot::clashes(const layer::Tree& given) const {
  const auto first_from = [&](const std::string& path) -> const layer::Entry* {
    const auto found = std::ranges::lower_bound(files, path, {}, path_of);
    return found != files.end() && found->entry.path.starts_with(path) ? &found->entry : nullptr;
  };
  const auto left_at = [&](const std::string& path) {
    const layer::Entry* first = first_from(path);
    return first != nullptr && first->path == path ? first : nullptr;
  };
  layer::Tree differing = layer::difference(seen, given);
  std::erase_if(differing, [&](const layer::Entry& entry) {
    const std::string parent = parent_of(entry.path);
    const layer::Entry* above = parent.empty() ? nullptr : left_at(parent.substr(0, parent.size() - 1));
    return left_at(entry.path) == nullptr && first_from(entry.path + '/') == nullptr &&
           (above == nullptr || above->version.kind == layer::Kind::directory);
  });
  return differing;
}

TreeWithModes SetupSnapshot::laid_over(layer::Tree given, bool keeps_times) const {
  if (!keeps_times) date_against(seen, finished_at, given);
  layer::Tree changes;
  changes.reserve(files.size());
  for (const Left& left : files) changes.push_back(left.entry);
  TreeWithModes result{layer::overlay(given, changes)};
  result.modes.reserve(result.tree.size());
  auto left = files.begin();
  for (const layer::Entry& entry : result.tree) {
    while (left != files.end() && left->entry.path < entry.path) ++left;
    result.modes.push_back(left != files.end() && left->entry.path == entry.path ? left->mode : 0);
  }
  return result;
}

TreeWithModes SetupSnapshot::home_tree() const {
  TreeWithModes result;
  for (const Left& left : home) {
    result.tree.push_back(left.entry);
    result.modes.push_back(left.mode);
  }
  return result;
}

void SetupSnapshot::write_git_files(const fs::path& root, const layer::Layer& layer,
                                    const std::optional<Account>& owner) const {
  const Directory top(root);
  layer::ContentReader contents({&layer});
  for (const auto& [entry, mode] : git) {
    // Setup may have put a link in place of a directory. Past this check, the path leads through none.
    if (TreeReader(top).try_to_open(parent_of(entry.path)) == nullptr) continue;
    const fs::path path = root / entry.path;
    remove_tree(path);
    if (entry.version.kind == layer::Kind::absent) continue;
    if (entry.version.kind == layer::Kind::link) {
      fs::create_symlink(contents.read(entry.version), path);
    } else if (entry.version.kind == layer::Kind::directory) {
      fs::create_directory(path);
    } else {
      const UniqueFd file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
      contents.read(entry.version, [&](std::string_view bytes) { write_all(file.get(), bytes); });
    }
    if (entry.version.kind != layer::Kind::link)
      checked(::chmod(path.c_str(), mode), "set the mode of", entry.path);
    if (owner) checked(::lchown(path.c_str(), owner->user, owner->group), "hand over", entry.path);
  }
}

}  // namespace trimus::worker
