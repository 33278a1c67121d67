#include "shared/archive/expand.h"

#include <unistd.h>

#include <string>
#include <utility>

#include "shared/archive/input.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"

namespace trimus::archive {
namespace {

constexpr std::uint64_t kSpareBytes = kGiB;
constexpr std::uint64_t kMostExpansion = 100;

enum class Packing { none, compressed, zip, stored, unreadable };

Packing packing_of(std::string_view start) {
  // First, since a tar file starts with a member's name, which may look like anything.
  if (start.starts_with("!<arch>\n") || (start.size() > 257 && start.substr(257).starts_with("ustar")))
    return Packing::stored;
  if (compression_of(start) != ARCHIVE_FILTER_NONE) return Packing::compressed;
  if (start.starts_with("PK\x03\x04")) return Packing::zip;
  const bool is_7z_or_rar = start.starts_with("7z\xBC\xAF\x27\x1C") || start.starts_with("Rar!\x1A\x07");
  return is_7z_or_rar ? Packing::unreadable : Packing::none;
}

class Expander {
 public:
  struct TooMuch {};

  explicit Expander(const PieceSink& take) : take_(take) {}

  bool is_whole() const { return is_whole_; }

  void read(const Source& source, std::size_t depth, Packing within) {
    std::string first = source();
    const Packing packing = packing_of(first);
    // A tar or ar file holds its members as they are, so the search has had their bytes.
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
    } else if (packing != Packing::none) {
      read_members(shown, packing, depth + 1);
    }
    while (!is_seen && !shown().empty()) {
    }
  }

 private:
  void read_members(const Source& source, Packing packing, std::size_t depth) {
    const Library& with = library();
    Input input = packing == Packing::compressed
                      ? Input({with.read_support_format_raw},
                              {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_XZ,
                               ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_LZ4})
                      : Input({with.read_support_format_zip_streamable, with.read_support_format_tar,
                               with.read_support_format_ar});
    if (!input.open(source)) return;
    while (input.next().value_or(nullptr) != nullptr) read(input.content(), depth, packing);
  }

  const PieceSink& take_;
  std::uint64_t allowance_ = kSpareBytes;
  bool is_whole_ = true;
};

}  // namespace

bool is_packed(std::string_view start) { return packing_of(start) != Packing::none; }

bool read_expanded(int file, const PieceSink& take) {
  checked(::lseek(file, 0, SEEK_SET), "rewind a file");
  Expander expander(take);
  try {
    expander.read(source_of(file), 0, Packing::none);
  } catch (const Expander::TooMuch&) {
    return false;
  }
  return expander.is_whole();
}

}  // namespace trimus::archive
