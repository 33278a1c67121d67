#include "worker/workspace/cache/source.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "shared/archive/reader.h"
#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/tree/scan.h"

namespace trimus::worker {
namespace {

constexpr const char* kLayerFile = "layer";
constexpr std::int64_t kSecond = 1'000'000'000;

// It takes far more memory than a stored layer is worth while nothing uses it.
using Parsed = std::weak_ptr<const layer::Layer>;

}  // namespace

std::int64_t now_in_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

StoredLayer StoredLayer::obtain(Cache& cache, const CompanyId& company, const std::string& name,
                                std::uint64_t max_size, const std::function<void(int fd)>& write,
                                const Checkpoint& checkpoint) {
  std::shared_ptr<const layer::Layer> built;
  const auto build = [&](Cache::Item& item) {
    UniqueFd file = open_file(item.path / kLayerFile, O_RDWR | O_CREAT | O_EXCL);
    write(file.get());
    built = std::make_shared<const layer::Layer>(std::move(file));
    item.parsed = Parsed(built);
  };
  StoredLayer stored = open(cache.obtain(company, name, build, checkpoint));
  if (stored.layer->content_size() > max_size) {
    throw Oversize(fmt::format(
        "the upload does not fit: the files hold more than {} (workspaces.max_size in worker.toml)",
        format_size(max_size)));
  }
  return stored;
}

StoredLayer StoredLayer::open(const Cache::Hold& item) {
  const std::lock_guard turn(item->turn);
  UniqueFd file = open_file(item->path / kLayerFile, O_RDONLY);
  struct stat status{};
  checked(::fstat(file.get(), &status), "examine a layer");
  std::shared_ptr<const layer::Layer> layer;
  if (const auto* parsed = std::any_cast<Parsed>(&item->parsed)) layer = parsed->lock();
  if (!layer) layer = std::make_shared<const layer::Layer>(std::move(file));
  item->parsed = Parsed(layer);
  return {item, std::move(layer), Stamp::of(status).mtime};
}

std::vector<const layer::Layer*> Source::opened() const {
  std::vector<const layer::Layer*> opened;
  opened.reserve(layers.size());
  for (const StoredLayer& stored : layers) opened.push_back(stored.layer.get());
  return opened;
}

// The files of one layer are of one age, so that no build takes one for newer than another. They are a little
// old, since git and Python cannot tell a change by its time within the second in which they first looked.
layer::Tree Source::tree() const {
  layer::Tree tree;
  std::int64_t time = 0;
  for (const StoredLayer& stored : layers) {
    if (stored.layer->manifest().hash != hash())
      throw InvalidInput("the layers name their content by different hashes");
    time = std::max(time + 1, stored.stored_at - (&stored == &layers.front() ? 2 : 1) * kSecond);
    tree = layer::overlay(tree, stored.layer->manifest().entries);
    for (layer::Entry& entry : tree) {
      if (entry.mtime == 0) entry.mtime = time;
    }
  }
  return tree;
}

void convert_archive(int in, int out, layer::Hash hash, std::uint64_t max_size,
                     const Checkpoint& checkpoint) {
  archive::Reader reader(in, {.bytes = max_size});
  layer::Writer writer(out, hash);
  layer::Tree entries;
  std::string buffer(256 * kKiB, '\0');
  while (const auto header = reader.next()) {
    checkpoint();
    layer::Version version{layer::Kind::directory};
    if (header->type == archive::Entry::Type::link) {
      version = {layer::Kind::link, writer.add(header->link_target), header->link_target.size()};
    } else if (header->type == archive::Entry::Type::file) {
      const auto read = [&](const layer::Sink& take) {
        for (std::uint64_t left = header->size; left > 0;) {
          checkpoint();
          std::size_t count = reader.read(buffer);
          // A sparse file may end in a hole.
          if (count == 0)
            std::fill_n(buffer.begin(), count = std::min<std::uint64_t>(left, buffer.size()), '\0');
          if (count > left) archive::refuse_entry(header->path, "is larger than it says");
          take({buffer.data(), count});
          left -= count;
        }
      };
      version = {header->executable ? layer::Kind::executable : layer::Kind::file,
                 writer.add(header->size, read), header->size};
    }
    entries.push_back({join(header->names, "/"), version,
                       std::clamp<std::int64_t>(header->mtime, 0, 9 * kSecond) * kSecond});
  }
  writer.finish({.hash = hash, .entries = layer::make_whole(std::move(entries))});
}

}  // namespace trimus::worker
