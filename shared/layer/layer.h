#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "shared/layer/manifest.h"
#include "shared/os/unique_fd.h"

// A layer is one file: a manifest, and content that can be read by its id. It holds no time and nothing else
// of its host, so the same content, added in the same order, gives the same bytes.
//
//   kMark
//   blocks    All content, end to end, cut into kBlockSize pieces. Each is a zstd frame of its own.
//   index     One zstd frame: the manifest, each block's stored size, and each content's id and size.
//   footer    Where the index starts, in 8 bytes with the lowest first.
namespace trimus::layer {

inline constexpr std::string_view kMark = "trimus layer 1\n";
inline constexpr std::size_t kBlockSize = std::size_t{1} << 20U;
inline constexpr std::size_t kFooterSize = 8;

using Sink = std::function<void(std::string_view bytes)>;

// Compresses on other threads meanwhile. One thread at a time may call it. Throws std::system_error.
class Writer {
 public:
  // `out` is written from its position, and must outlive this. `also` is given each byte that it gets.
  Writer(int out, Hash hash, Sink also = [](std::string_view) {});

  ObjectId add(std::string_view content);
  // `id` is taken on trust.
  void add(const ObjectId& id, std::string_view content);
  // `read` must give its argument exactly `size` bytes. If it gives others, this throws std::runtime_error.
  // After any exception the writer is of no more use.
  ObjectId add(std::uint64_t size, const std::function<void(const Sink&)>& read);
  // The first `size` bytes of a regular file.
  ObjectId add_file(int file, std::uint64_t size, const std::function<void()>& checkpoint);
  bool has(const ObjectId& id) const { return sizes_.contains(id); }

  // Call it once, last. Returns the layer's size.
  std::uint64_t finish(const Manifest& manifest);

 private:
  void append(std::string_view bytes);
  void put(std::string_view stored);
  void end_block(std::launch how);
  void write_blocks(std::size_t left_pending);

  const int out_;
  const Hash hash_;
  const Sink also_;
  std::string block_;
  std::deque<std::future<std::string>> pending_;
  std::vector<std::uint64_t> block_sizes_;
  std::uint64_t written_ = 0;
  std::vector<ObjectId> order_;
  std::unordered_map<ObjectId, std::uint64_t> sizes_;
};

// A layer that anyone may have written. Its paths are checked, but its ids are only what it claims. Throws
// InvalidInput for damage. Threads may share one.
class Layer {
 public:
  explicit Layer(UniqueFd file);

  const Manifest& manifest() const { return manifest_; }
  bool has(const ObjectId& id) const { return places_.contains(id); }
  // Where some content that it has lies, among all of it.
  std::uint64_t offset_of(const ObjectId& id) const { return places_.at(id).offset; }
  // All its content together, when expanded.
  std::uint64_t content_size() const { return content_size_; }

 private:
  friend class ContentReader;
  struct Place {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  UniqueFd file_;
  Manifest manifest_;
  std::vector<std::uint64_t> block_starts_;  // And the end of the last.
  std::unordered_map<ObjectId, Place> places_;
  std::uint64_t content_size_ = 0;
};

// Reads content from whichever of some layers has it. It keeps the last block, so content is best taken in
// the order in which it was added. Each thread needs its own.
class ContentReader {
 public:
  // They must outlive it.
  explicit ContentReader(std::vector<const Layer*> layers) : layers_(std::move(layers)) {}

  bool has(const ObjectId& id) const;
  // Both throw InvalidInput if no layer has that content, in that size.
  void read(const Version& version, const Sink& take);
  std::string read(const Version& version);

 private:
  std::string_view block_of(const Layer& layer, std::size_t number);

  std::vector<const Layer*> layers_;
  const Layer* cached_layer_ = nullptr;
  std::size_t cached_number_ = 0;
  std::string cached_;
};

// For one who wants only the manifest of a layer that lies elsewhere: the footer gives the offset from which
// to fetch the rest.
std::uint64_t index_offset(std::string_view footer);
Manifest read_manifest(std::string_view index_and_footer);

// The larger of its index's sizes, stored and expanded, for one who cannot spare the memory to open any
// layer.
std::uint64_t index_size(int file);

// Reads the first `size` bytes of a regular file, or fewer if it has no more.
void read_pieces(int file, std::uint64_t size, const Sink& take);

}  // namespace trimus::layer
