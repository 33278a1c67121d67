#include "shared/archive/expand.h"

#include <unistd.h>

#include <algorithm>
#include <string>
#include <utility>

#include "shared/archive/input.h"
#include "shared/archive/lzma_input.h"
#include "shared/archive/marks.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"

namespace trimus::archive {
namespace {

constexpr std::uint64_t kSpareBytes = kGiB;
constexpr std::uint64_t kMostExpansion = 100;
// For all layers together. A worker's search is outside the run's memory limit.
constexpr std::uint64_t kMostMemory = 256 * kMiB;
// Of its own output, a decoder keeps this much at most. The first is libzstd's own limit.
constexpr std::uint64_t kLargeWindow = 128 * kMiB;
constexpr std::uint64_t kSmallWindow = 8 * kMiB;

struct TooMuch {};

// A share of kMostMemory. libarchive neither limits nor reports what it allocates, so a share is the most
// that it could have made of the bytes that went in or came out.
class Share {
 public:
  explicit Share(std::uint64_t& total) : total_(total) {}
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share() { total_ -= bytes_; }

  std::uint64_t bytes() const { return bytes_; }
  void raise_to(std::uint64_t bytes) {
    if (bytes > bytes_) {
      total_ += bytes - bytes_;
      bytes_ = bytes;
    }
    if (total_ > kMostMemory) throw TooMuch();
  }
  // Grows by what a decoder gives, up to its window.
  Source counting(Source content, std::uint64_t window) {
    return [this, content = std::move(content), window] {
      std::string piece = content();
      raise_to(std::min(bytes_ + piece.size(), window));
      return piece;
    };
  }

 private:
  std::uint64_t& total_;
  std::uint64_t bytes_ = 0;
};

class Expander {
 public:
  explicit Expander(const PieceSink& take) : take_(take) {}

  bool is_whole() const { return is_whole_; }

  void read(const Source& source, std::size_t depth, Packing within) {
    std::string first = source();
    const Packing packing = packing_of(first);
    // Such an archive holds its members as they are, so the search has had their bytes.
    const bool is_seen = within == Packing::stored;
    const Source shown = [&] {
      std::string piece = first.empty() ? source() : std::exchange(first, {});
      if (depth == 0) allowance_ += kMostExpansion * piece.size();
      if (piece.size() > allowance_) throw TooMuch();
      allowance_ -= piece.size();
      if (!is_seen) take_(depth, piece);
      return piece;
    };
    if (packing == Packing::unreadable || (packing != Packing::none && depth + 1 == kDepths)) {
      is_whole_ = false;
    } else if (packing == Packing::compressed) {
      read_stream(shown, compression_of(first), depth + 1);
    } else if (packing != Packing::none) {
      read_members(shown, packing, depth + 1);
    }
    while (!is_seen && !shown().empty()) {
    }
  }

 private:
  void read_stream(const Source& source, int compression, std::size_t depth) {
    Share window(memory_);
    if (compression == ARCHIVE_FILTER_XZ || compression == ARCHIVE_FILTER_LZMA ||
        compression == ARCHIVE_FILTER_LZIP) {
      LzmaInput input(source, kLargeWindow + kMiB);
      read(window.counting(input.content(), kLargeWindow), depth, Packing::compressed);
      is_whole_ = is_whole_ && input.is_at_end();
      return;
    }
    // The library gathers a block, or a gzip header of any length, in a buffer that it doubles.
    Share buffer(memory_);
    std::uint64_t gathered = 0;
    const Source metered = [&] {
      std::string piece = source();
      gathered += piece.size();
      buffer.raise_to(3 * gathered);
      return piece;
    };
    Input input({library().read_support_format_raw, library().read_support_format_empty}, {compression});
    if (input.open(metered) && input.next().value_or(nullptr) != nullptr) {
      const Source content =
          window.counting(input.content(), compression == ARCHIVE_FILTER_ZSTD ? kLargeWindow : kSmallWindow);
      const Source resetting = [&] {
        gathered = 0;
        return content();
      };
      read(resetting, depth, Packing::compressed);
    }
    finish(input, source);
  }

  void read_members(const Source& source, Packing packing, std::size_t depth) {
    // A tar header's map of holes takes the most: two list nodes for four bytes.
    constexpr std::uint64_t kMemoryPerHeaderByte = 24;
    Share header(memory_);
    Share links(memory_);
    Share window(memory_);
    std::optional<std::uint64_t> header_bytes = 0;
    const Source metered = [&] {
      std::string piece = source();
      if (header_bytes) header.raise_to(kMemoryPerHeaderByte * (*header_bytes += piece.size()));
      return piece;
    };
    const Library& with = library();
    Input input = packing == Packing::zip ? Input({with.read_support_format_zip_streamable})
                                          : Input({with.read_support_format_tar, with.read_support_format_ar,
                                                   with.read_support_format_cpio});
    for (bool goes_on = input.open(metered); goes_on; header_bytes = 0) {
      const std::uint64_t start = input.expanded_bytes();
      archive_entry* entry = input.next().value_or(nullptr);
      if (entry == nullptr) break;
      header_bytes.reset();
      // For cpio it keeps such names in a list, and walks it for each. The surcharge keeps the list short.
      if (with.entry_nlink(entry) > 1)
        links.raise_to(links.bytes() + input.expanded_bytes() - start + 4 * kKiB);
      const std::string_view format = input.format();
      if (packing == Packing::stored || format.ends_with("(uncompressed)") ||
          format.ends_with("(deflation)")) {
        read(input.content(), depth, packing);
      } else if (format.ends_with("(ppmd-1)")) {
        is_whole_ = false;  // Its memory has no relation to its output.
      } else {
        read(window.counting(input.content(), UINT64_MAX), depth, packing);
      }
      goes_on = input.skip();
    }
    finish(input, source);
  }

  // The library stops at padding, though another archive may follow it, as in an initramfs.
  void finish(const Input& input, const Source& source) {
    std::string rest = input.unread();
    for (bool has_more = true; has_more;) {
      rest.erase(0, rest.find_first_not_of('\0'));
      const std::string piece = rest.size() < kKiB ? source() : "";
      rest += piece;
      has_more = !piece.empty();
    }
    if (input.is_damaged() || is_packed(rest)) is_whole_ = false;
  }

  const PieceSink& take_;
  std::uint64_t allowance_ = kSpareBytes;
  std::uint64_t memory_ = 0;
  bool is_whole_ = true;
};

}  // namespace

bool is_packed(std::string_view start) { return packing_of(start) != Packing::none; }

bool read_expanded(int file, const PieceSink& take) {
  checked(::lseek(file, 0, SEEK_SET), "rewind a file");
  Expander expander(take);
  try {
    expander.read(source_of(file), 0, Packing::none);
  } catch (const TooMuch&) {
    return false;
  }
  return expander.is_whole();
}

}  // namespace trimus::archive
