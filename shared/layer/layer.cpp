#include "shared/layer/layer.h"

#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>

#include "shared/base/invalid_input.h"
#include "shared/layer/encoding.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"
#include "shared/tree/parallel.h"

namespace trimus::layer {
namespace {

constexpr std::uint64_t kLargestIndex = 256 * kMiB;
constexpr std::uint64_t kMostContents = 4'000'000;
constexpr std::uint64_t kLargestContent = std::uint64_t{1} << 40U;
// Ids do not compress, so a real index is a few times its stored size. This keeps a small upload from taking
// much memory.
constexpr std::uint64_t kMostIndexExpansion = 100;

std::string compress(const std::string& bytes) {
  std::string frame(::ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size = ::ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1);
  if (::ZSTD_isError(size) != 0) throw std::runtime_error(::ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

void expand(std::string_view frame, std::uint64_t most, std::string& bytes) {
  const std::uint64_t size = ::ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > most) throw_damaged("a part of it is not compressed as it should be, or expands too far");
  bytes.resize(size);
  if (::ZSTD_decompress(bytes.data(), size, frame.data(), frame.size()) != size)
    throw_damaged("a part of it cannot be expanded");
}

std::string little_endian(std::uint64_t number, std::size_t size) {
  std::string bytes;
  for (std::size_t byte = 0; byte < size; ++byte) bytes += static_cast<char>(number >> (8 * byte));
  return bytes;
}

// Long paths with equal content can compress further than a reader allows. Zstd passes over such a frame.
std::string padding_for(std::size_t index_size, std::size_t stored_size) {
  if (index_size <= kMiB + kMostIndexExpansion * stored_size) return {};
  const std::size_t size = index_size / kMostIndexExpansion - stored_size;
  return little_endian(ZSTD_MAGIC_SKIPPABLE_START, 4) + little_endian(size, 4) + std::string(size, '\0');
}

std::string expand_index(std::string_view index_and_footer) {
  if (index_and_footer.size() < kFooterSize) throw_damaged("it ends too soon");
  std::string index;
  expand(index_and_footer.substr(0, index_and_footer.size() - kFooterSize),
         std::min(kLargestIndex, kMiB + kMostIndexExpansion * index_and_footer.size()), index);
  return index;
}

std::size_t read_into(std::span<char> buffer, int file, std::uint64_t offset) {
  return static_cast<std::size_t>(
      checked(TEMP_FAILURE_RETRY(::pread(file, buffer.data(), buffer.size(), static_cast<off_t>(offset))),
              "read a file"));
}

std::string read_at(int file, std::uint64_t offset, std::uint64_t size) {
  std::string bytes(size, '\0');
  if (read_into(bytes, file, offset) != size) throw_damaged("it ends too soon");
  return bytes;
}

// Its start, and its size with the footer.
std::pair<std::uint64_t, std::uint64_t> locate_index(int file) {
  struct stat status{};
  checked(::fstat(file, &status), "examine a layer");
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (size < kMark.size() + kFooterSize || read_at(file, 0, kMark.size()) != kMark)
    throw InvalidInput("it is not a layer; name a tar archive in workspace.upload");
  const std::uint64_t start = index_offset(read_at(file, size - kFooterSize, kFooterSize));
  if (start > size || size - start > kLargestIndex) throw_damaged("its index is misplaced");
  return {start, size - start};
}

}  // namespace

Writer::Writer(int out, Hash hash, Sink also) : out_(out), hash_(hash), also_(std::move(also)) { put(kMark); }

void Writer::put(std::string_view stored) {
  write_all(out_, stored);
  also_(stored);
  written_ += stored.size();
}

ObjectId Writer::add(std::string_view content) {
  const ObjectId id = id_of(hash_, content);
  add(id, content);
  return id;
}

void Writer::add(const ObjectId& id, std::string_view content) {
  if (!sizes_.emplace(id, content.size()).second) return;
  order_.push_back(id);
  append(content);
}

ObjectId Writer::add(std::uint64_t size, const std::function<void(const Sink&)>& read) {
  Digest digest(hash_, "blob", size);
  std::uint64_t given = 0;
  read([&](std::string_view bytes) {
    digest.add(bytes);
    append(bytes);
    given += bytes.size();
  });
  if (given != size) throw std::runtime_error("a file changed while it was read");
  const ObjectId id = digest.finish();
  sizes_.emplace(id, size);
  order_.push_back(id);
  return id;
}

ObjectId Writer::add_file(int file, std::uint64_t size, const std::function<void()>& checkpoint) {
  return add(size, [&](const Sink& take) {
    read_pieces(file, size, [&](std::string_view bytes) {
      checkpoint();
      take(bytes);
    });
  });
}

void Writer::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, kBlockSize - block_.size());
    block_ += piece;
    bytes.remove_prefix(piece.size());
    if (block_.size() < kBlockSize) return;
    end_block(std::launch::async);
    block_.reserve(kBlockSize);
    write_blocks(tree_threads());
  }
}

void Writer::end_block(std::launch how) {
  pending_.push_back(std::async(how, compress, std::exchange(block_, {})));
}

void Writer::write_blocks(std::size_t left_pending) {
  for (; pending_.size() > left_pending; pending_.pop_front()) {
    const std::string frame = pending_.front().get();
    put(frame);
    block_sizes_.push_back(frame.size());
  }
}

std::uint64_t Writer::finish(const Manifest& manifest) {
  if (!block_.empty()) end_block(std::launch::deferred);
  write_blocks(0);
  Encoder index;
  index.manifest(manifest);
  index.number(block_sizes_.size());
  for (const std::uint64_t size : block_sizes_) index.number(size);
  index.number(order_.size());
  for (const ObjectId& id : order_) {
    index.id(id);
    index.number(sizes_.at(id));
  }
  std::string end = compress(index.bytes());
  end += padding_for(index.bytes().size(), end.size()) + little_endian(written_, kFooterSize);
  put(end);
  return written_;
}

Layer::Layer(UniqueFd file) : file_(std::move(file)) {
  const auto [start, size] = locate_index(file_.get());
  const std::string bytes = expand_index(read_at(file_.get(), start, size));
  Decoder index(bytes);
  manifest_ = index.manifest();
  block_starts_ = {kMark.size()};
  for (std::uint64_t left = index.number(kMostContents); left > 0; --left)
    block_starts_.push_back(block_starts_.back() + index.number(ZSTD_COMPRESSBOUND(kBlockSize)));
  for (std::uint64_t left = index.number(kMostContents); left > 0; --left) {
    const ObjectId id = index.id();
    const Place place{content_size_, index.number(kLargestContent)};
    places_.emplace(id, place);
    content_size_ += place.size;
  }
  if (block_starts_.back() != start ||
      (content_size_ + kBlockSize - 1) / kBlockSize != block_starts_.size() - 1)
    throw_damaged("its index does not fit its content");
}

bool ContentReader::has(const ObjectId& id) const {
  return std::ranges::any_of(layers_, [&](const Layer* layer) { return layer->has(id); });
}

std::string_view ContentReader::block_of(const Layer& layer, std::size_t number) {
  if (cached_layer_ == &layer && cached_number_ == number) return cached_;
  cached_layer_ = nullptr;
  const std::uint64_t start = layer.block_starts_[number];
  expand(read_at(layer.file_.get(), start, layer.block_starts_[number + 1] - start), kBlockSize, cached_);
  if (cached_.size() != std::min(kBlockSize, layer.content_size_ - number * kBlockSize))
    throw_damaged("a block has the wrong size");
  cached_layer_ = &layer;
  cached_number_ = number;
  return cached_;
}

void ContentReader::read(const Version& version, const Sink& take) {
  for (const Layer* layer : layers_) {
    const auto found = layer->places_.find(version.id);
    if (found == layer->places_.end() || found->second.size != version.size) continue;
    const std::uint64_t end = found->second.offset + version.size;
    for (std::uint64_t at = found->second.offset; at < end;) {
      const std::string_view piece = block_of(*layer, at / kBlockSize).substr(at % kBlockSize, end - at);
      take(piece);
      at += piece.size();
    }
    return;
  }
  throw_damaged("it lacks the content " + version.id.hex());
}

std::string ContentReader::read(const Version& version) {
  std::string content;
  read(version, [&](std::string_view bytes) { content += bytes; });
  return content;
}

std::uint64_t index_offset(std::string_view footer) {
  if (footer.size() != kFooterSize) throw_damaged("it ends too soon");
  std::uint64_t offset = 0;
  for (std::size_t byte = 0; byte < kFooterSize; ++byte)
    offset |= std::uint64_t{static_cast<unsigned char>(footer[byte])} << (8 * byte);
  return offset;
}

Manifest read_manifest(std::string_view index_and_footer) {
  const std::string index = expand_index(index_and_footer);
  return Decoder(index).manifest();
}

std::uint64_t index_size(int file) {
  constexpr std::uint64_t kLongestFrameHeader = 18;
  const auto [start, size] = locate_index(file);
  const std::string header = read_at(file, start, std::min(size, kLongestFrameHeader));
  return std::max<std::uint64_t>(size, ::ZSTD_getFrameContentSize(header.data(), header.size()));
}

void read_pieces(int file, std::uint64_t size, const Sink& take) {
  std::string buffer(std::min<std::uint64_t>(size, 256 * kKiB), '\0');
  for (std::uint64_t at = 0; at < size;) {
    const std::size_t count =
        read_into(std::span(buffer).first(std::min(buffer.size(), size - at)), file, at);
    if (count == 0) return;
    take({buffer.data(), count});
    at += count;
  }
}

}  // namespace trimus::layer
