#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "shared/layer/layer.h"
#include "worker/workspace/cache/cache.h"

namespace trimus::worker {

// A layer in the cache. Its directory holds the file, and packs of its content for git.
struct StoredLayer {
  Cache::Hold item;
  std::shared_ptr<const layer::Layer> layer;
  std::int64_t stored_at = 0;  // In nanoseconds.

  // `write` fills an empty file with a layer, if the cache has none of that name. Throws Oversize if its
  // content is larger than `max_size`, and InvalidInput if it is damaged.
  static StoredLayer obtain(Cache& cache, const CompanyId& company, const std::string& name,
                            std::uint64_t max_size, const std::function<void(int fd)>& write,
                            const Checkpoint& checkpoint);
  // From an item that obtain() made.
  static StoredLayer open(const Cache::Hold& item);
};

// Real commits, for the `.git` of a workspace or of one of its submodules.
struct History {
  std::string directory;  // Within the workspace: empty, or ending in a slash.
  layer::ObjectId head;   // Empty if the repository has no commit.
  std::string branch;     // As in "main". Empty if HEAD is detached.
  layer::Tree index;      // What `head` holds, without directories.
  // By their paths within `.git`, such as `packed-refs` and `shallow`. `config` is added to the worker's own.
  std::map<std::string, std::string> files;
  // Each has a directory objects/ that anyone may read, which the run is given read-only.
  std::vector<Cache::Hold> objects;
  bool was_sent = false;  // With the files of a checkout, and not cloned here.
};

// What a run starts from, and its patch applies to.
struct Source {
  std::vector<StoredLayer> layers;  // First to last.
  // Without one for the top, the run finds the files as a repository of one commit.
  std::vector<History> histories;

  layer::Hash hash() const {
    return layers.empty() ? layer::Hash::sha1 : layers.back().layer->manifest().hash;
  }
  std::vector<const layer::Layer*> opened() const;
  // The layers laid over one another, with a time for each entry. Throws InvalidInput.
  layer::Tree tree() const;
};

// Writes a tar archive as a layer, with its times. Throws archive::TooLarge and InvalidInput.
void convert_archive(int in, int out, layer::Hash hash, std::uint64_t max_size, const Checkpoint& checkpoint);

std::int64_t now_in_nanoseconds();

}  // namespace trimus::worker
