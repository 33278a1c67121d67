#include "worker/workspace/git/commit_layers.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/git/mirror.h"
#include "worker/workspace/git/objects.h"
#include "worker/workspace/git/scratch_repository.h"

namespace trimus::worker {
namespace {

// The names of the latest whole layers, newest first. Several serve branches that lie far apart.
constexpr const char* kBasesNote = "bases";
constexpr std::size_t kMostBases = 4;
// An attachment: the ids of the layer's pointers, one on each line.
constexpr const char* kPointers = "lfs-pointers";
constexpr std::string_view kPointerStart = "version https://git-lfs.github.com/spec/";
constexpr std::uint64_t kLargestPointer = 1024;

// A rough measure of the work to write these entries.
std::uint64_t cost_of(const layer::Tree& tree) { return layer::size_of(tree) + tree.size() * 16 * kKiB; }

// A submodule that is not there is an empty directory.
layer::Tree whole_tree_of(const std::vector<History>& histories) {
  layer::Tree entries;
  for (const History& history : histories) {
    for (const layer::Entry& entry : history.index) {
      entries.push_back({history.directory + entry.path, entry.version.has_content()
                                                             ? entry.version
                                                             : layer::Version{layer::Kind::directory}});
    }
  }
  return layer::make_whole(std::move(entries));
}

void write_commit_layer(const GitContext& context, const std::vector<History>& histories, layer::Tree entries,
                        const layer::Layer* base, int out) {
  const layer::ObjectId& head = histories.front().head;
  std::unordered_set<layer::ObjectId> missing;
  for (const layer::Entry& entry : entries) {
    if (entry.version.has_content() && (base == nullptr || !base->has(entry.version.id)))
      missing.insert(entry.version.id);
  }
  layer::Writer writer(out, head.hash());
  std::vector<layer::ObjectId> pointers;
  const auto add = [&](const layer::ObjectId& id, std::uint64_t size, const ObjectBytes& bytes) {
    if (size > layer::kBlockSize) {
      writer.add(size, bytes);
      return;
    }
    std::string content;
    bytes([&](std::string_view piece) { content += piece; });
    writer.add(id, content);
    if (size < kLargestPointer && content.starts_with(kPointerStart)) pointers.push_back(id);
  };
  for (const History& history : histories) {
    std::vector<layer::ObjectId> ids;
    for (const layer::Entry& entry : history.index) {
      if (entry.version.has_content() && missing.erase(entry.version.id) > 0) ids.push_back(entry.version.id);
    }
    read_objects(context, ScratchRepository(context, head.hash(), history.objects).place(), "blob", ids, add);
  }
  layer::Manifest manifest{.hash = head.hash(), .entries = std::move(entries), .head = head};
  if (const std::string lines = as_lines(pointers); !lines.empty())
    manifest.attachments[kPointers] = {layer::Kind::file, writer.add(lines), lines.size()};
  writer.finish(manifest);
}

std::vector<std::string> bases_in(const Cache::Item& mirror) {
  return split_list(read_note(mirror, kBasesNote));
}

std::string name_of_files(const std::vector<History>& histories) {
  std::string parts;
  for (const History& history : histories)
    parts += history.objects.front()->name + history.head.hex() + history.directory + '\0';
  return "git-" + sha256_hex(parts);
}

}  // namespace

std::vector<StoredLayer> layers_of_commits(const GitContext& context, const std::vector<History>& histories) {
  const std::string name = name_of_files(histories);
  if (const Cache::Hold whole = context.cache.find(context.company(), name))
    return {StoredLayer::open(whole)};

  Cache::Item& mirror = *histories.front().objects.front();
  const Checkpoint checkpoint = [&] { check_progress(context); };
  std::vector<Cache::Hold> bases;
  for (const auto turn = mirror.take_turn(checkpoint); const std::string& base : bases_in(mirror)) {
    Cache::Hold item = context.cache.find(context.company(), base);
    if (!item) continue;
    if (const Cache::Hold changes = context.cache.find(context.company(), fmt::format("{}-{}", name, base)))
      return {StoredLayer::open(item), StoredLayer::open(changes)};
    bases.push_back(std::move(item));
  }

  const auto store = [&](const std::string& as, const layer::Tree& entries, const layer::Layer* base) {
    return StoredLayer::obtain(
        context.cache, context.company(), as, context.config.max_size,
        [&](int fd) { write_commit_layer(context, histories, entries, base, fd); }, checkpoint);
  };
  const layer::Tree tree = whole_tree_of(histories);
  for (const Cache::Hold& item : bases) {
    const StoredLayer base = StoredLayer::open(item);
    const layer::Tree changes = layer::difference(base.layer->manifest().entries, tree);
    if (cost_of(changes) <= cost_of(tree) / 4)
      return {base, store(name + '-' + item->name, changes, base.layer.get())};
  }

  StoredLayer whole = store(name, tree, nullptr);
  const auto turn = mirror.take_turn(checkpoint);
  std::vector<std::string> names = bases_in(mirror);
  std::erase(names, name);
  names.insert(names.begin(), name);
  names.resize(std::min(names.size(), kMostBases));
  write_note(mirror, kBasesNote, join(names, ","));
  return {std::move(whole)};
}

std::vector<std::string> lfs_pointers_in(const Source& source) {
  std::set<std::string> ids;
  for (const layer::Layer* layer : source.opened()) {
    const auto found = layer->manifest().attachments.find(kPointers);
    if (found == layer->manifest().attachments.end()) continue;
    for (std::string& id : split(layer::ContentReader({layer}).read(found->second), '\n'))
      ids.insert(std::move(id));
  }
  std::vector<std::string> paths;
  if (ids.empty()) return paths;
  for (const History& history : source.histories) {
    for (const layer::Entry& entry : history.index) {
      if (ids.contains(entry.version.id.hex())) paths.push_back(history.directory + entry.path);
    }
  }
  return paths;
}

}  // namespace trimus::worker
