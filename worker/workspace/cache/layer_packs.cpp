#include "worker/workspace/cache/layer_packs.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "shared/tree/parallel.h"
#include "worker/workspace/cache/pack.h"

namespace trimus::worker {
namespace {

constexpr std::uint64_t kMostParts = 32;

// The content of that layer's files which the whole tree no longer has.
std::set<layer::ObjectId> superseded_in(const Source& source, std::size_t index, const layer::Tree& tree) {
  const layer::Layer& below = *source.layers[index].layer;
  std::set<layer::ObjectId> ids;
  for (std::size_t above = index + 1; above < source.layers.size(); ++above) {
    for (const layer::Entry& entry : source.layers[above].layer->manifest().entries) {
      if (const layer::Version old = layer::find(below.manifest().entries, entry.path); below.has(old.id))
        ids.insert(old.id);
    }
  }
  for (auto entry = tree.begin(); entry != tree.end() && !ids.empty(); ++entry) ids.erase(entry->version.id);
  return ids;
}

// In the layer's directory, packs/PART/VARIANT/ is a directory of objects. The variant stands for what is
// left out of that part, and only the latest is kept.
class LayerPacks {
 public:
  LayerPacks(const StoredLayer& stored, std::set<layer::ObjectId> left_out, const Checkpoint& checkpoint)
      : item_(*stored.item),
        layer_(*stored.layer),
        left_out_(std::move(left_out)),
        checkpoint_(checkpoint),
        part_size_(std::max<std::uint64_t>(kMiB, layer_.content_size() / kMostParts + 1)),
        parts_(layer_.content_size() / part_size_ + 1) {
    for (const layer::ObjectId& id : left_out_) part_of(id).variant += id.raw();
    for (std::size_t number = 0; Part& part : parts_)
      part.path = item_.path / fmt::format("packs/{}/{}", number++, sha256_hex(part.variant));
  }

  void link_into(const fs::path& directory) {
    const auto turn = item_.take_turn(checkpoint_);
    write_missing();
    for (const Part& part : parts_) {
      for (const fs::directory_entry& file : fs::directory_iterator(part.path / "pack")) {
        // Packs with the same content have the same name.
        if (const fs::path link = directory / file.path().filename(); !fs::exists(link))
          fs::create_hard_link(file, link);
      }
    }
  }

 private:
  struct Part {
    std::string variant;
    fs::path path;
    std::map<std::pair<std::uint64_t, layer::ObjectId>, const layer::Version*>
        blobs;  // In the layer's order.
    bool is_missing = false;
  };

  Part& part_of(const layer::ObjectId& id) { return parts_[layer_.offset_of(id) / part_size_]; }

  void write_missing() {
    for (Part& part : parts_) part.is_missing = !fs::exists(part.path);
    if (std::ranges::none_of(parts_, &Part::is_missing)) return;
    for (const layer::Entry& entry : layer_.manifest().entries) {
      const layer::ObjectId& id = entry.version.id;
      // A file that was only moved has its content in a layer beneath.
      if (!layer_.has(id) || !part_of(id).is_missing || left_out_.contains(id)) continue;
      part_of(id).blobs[{layer_.offset_of(id), id}] = &entry.version;
    }
    fs::create_directories(item_.path / "packs");
    in_parallel(parts_.size(), 1, [&](std::size_t first, std::size_t end) {
      for (std::size_t number = first; number < end; ++number) {
        if (parts_[number].is_missing) write(parts_[number]);
      }
    });
    Cache::measure(item_);
  }

  void write(const Part& part) const {
    const fs::path unfinished = part.path.parent_path() / "unfinished";
    remove_tree(part.path.parent_path());
    fs::create_directory(part.path.parent_path());
    PackWriter pack(unfinished, layer_.manifest().hash, part.blobs.size());
    layer::ContentReader contents({&layer_});
    for (const layer::Version* blob : std::views::values(part.blobs)) {
      pack.add(PackWriter::Type::blob, blob->id, blob->size, [&](const layer::Sink& take) {
        contents.read(*blob, [&](std::string_view bytes) {
          checkpoint_();
          take(bytes);
        });
      });
    }
    pack.finish();
    fs::rename(unfinished, part.path);
  }

  Cache::Item& item_;
  const layer::Layer& layer_;
  const std::set<layer::ObjectId> left_out_;
  const Checkpoint& checkpoint_;
  const std::uint64_t part_size_;
  std::vector<Part> parts_;
};

}  // namespace

void link_packs(const Source& source, const layer::Tree& tree, const fs::path& objects,
                const Checkpoint& checkpoint) {
  remove_tree(objects);
  make_readable_directory(objects);
  make_readable_directory(objects / "pack");
  for (std::size_t index = 0; index < source.layers.size(); ++index)
    LayerPacks(source.layers[index], superseded_in(source, index, tree), checkpoint)
        .link_into(objects / "pack");
}

}  // namespace trimus::worker
