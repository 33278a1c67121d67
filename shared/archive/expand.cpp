#include "shared/archive/expand.h"

#include <unistd.h>

#include <algorithm>
#include <string>
#include <utility>

#include "shared/archive/input.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/units.h"

namespace trimus::archive {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kPieceBytes = 64 * kKiB;
constexpr std::uint64_t kSpareBytes = kGiB;
constexpr std::uint64_t kMostExpansion = 100;

enum class Packing { none, compressed, zip, stored, unreadable };

Packing packing_of(std::string_view start) {
  const auto is_any = [&](std::initializer_list<std::string_view> marks) {
    return std::ranges::any_of(marks, [&](std::string_view mark) { return start.starts_with(mark); });
  };
  // gzip, zstd, xz, bzip2 and LZ4.
  if (is_any({"\x1F\x8B\x08", "\x28\xB5\x2F\xFD", "\xFD\x37zXZ\0"sv, "BZh", "\x04\x22\x4D\x18"}))
    return Packing::compressed;
  if (start.starts_with("PK\x03\x04")) return Packing::zip;
  if (start.starts_with("!<arch>\n") || (start.size() > 257 && start.substr(257).starts_with("ustar")))
    return Packing::stored;
  return is_any({"7z\xBC\xAF\x27\x1C", "Rar!\x1A\x07"}) ? Packing::unreadable : Packing::none;
}

// Gives up to kPieceBytes, and fewer only at the end, so that a stream's first piece shows its format.
template <class Read>
std::string read_piece(Read&& read) {
  std::string piece(kPieceBytes, '\0');
  std::size_t size = 0;
  for (std::size_t count = 1; count > 0 && size < piece.size(); size += count)
    count = read(std::span(piece).subspan(size));
  piece.resize(size);
  return piece;
}

class Expander {
 public:
  struct TooMuch {};

  explicit Expander(const PieceSink& take) : take_(take) {}

  bool is_whole() const { return is_whole_; }

  void read(const Source& source, std::size_t depth, Packing within) {
    std::string first = source();
    Packing packing = packing_of(first);
    // The library takes off every compression that it can, so what is left only looks like one.
    if (within == Packing::compressed && packing == within) packing = Packing::none;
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
                      ? Input({with.read_support_format_raw, with.read_support_filter_gzip,
                               with.read_support_filter_zstd, with.read_support_filter_xz,
                               with.read_support_filter_bzip2, with.read_support_filter_lz4})
                      : Input({with.read_support_format_zip_streamable, with.read_support_format_tar,
                               with.read_support_format_ar});
    const Source member = [&] {
      return read_piece([&](std::span<char> buffer) { return input.read(buffer).value_or(0); });
    };
    if (!input.open(source)) return;
    while (input.next().value_or(nullptr) != nullptr) read(member, depth, packing);
  }

  const PieceSink& take_;
  std::uint64_t allowance_ = kSpareBytes;
  bool is_whole_ = true;
};

}  // namespace

bool is_packed(std::string_view start) { return packing_of(start) != Packing::none; }

bool read_expanded(int file, const PieceSink& take) {
  checked(::lseek(file, 0, SEEK_SET), "rewind a file");
  const auto read_file = [&](std::span<char> buffer) { return read_some(file, buffer).value_or(0); };
  Expander expander(take);
  try {
    expander.read([&] { return read_piece(read_file); }, 0, Packing::none);
  } catch (const Expander::TooMuch&) {
    return false;
  }
  return expander.is_whole();
}

}  // namespace trimus::archive
