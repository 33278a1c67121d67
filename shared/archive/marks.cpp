#include "shared/archive/marks.h"

#include <archive.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

namespace trimus::archive {
namespace {

using namespace std::string_view_literals;

constexpr std::pair<std::string_view, int> kMarks[] = {
    {"\x1F\x8B\x08", ARCHIVE_FILTER_GZIP},     {"\x28\xB5\x2F\xFD", ARCHIVE_FILTER_ZSTD},
    {"\x50\x2A\x4D\x18", ARCHIVE_FILTER_ZSTD},  // The skippable frame with which pzstd starts.
    {"\xFD\x37zXZ\0"sv, ARCHIVE_FILTER_XZ},    {"LZIP\x01", ARCHIVE_FILTER_LZIP},
    {"\x04\x22\x4D\x18", ARCHIVE_FILTER_LZ4},  {"\x02\x21\x4C\x18", ARCHIVE_FILTER_LZ4},
    {"\xED\xAB\xEE\xDB", ARCHIVE_FILTER_RPM}};

// 7z, RAR, the cpio of an rpm with huge files, and compress (.Z), which the library cannot take off singly.
constexpr std::string_view kUnreadableMarks[] = {"7z\xBC\xAF\x27\x1C", "Rar!\x1A\x07", "07070X0",
                                                 "\x1F\x9D\x90"};

std::string_view from(std::string_view start, std::size_t offset) {
  return start.substr(std::min(offset, start.size()));
}

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) value = value << 8U | static_cast<unsigned char>(bytes[i]);
  return value;
}

std::uint64_t number(std::string_view digits, int base) {
  std::uint64_t value = 0;
  std::from_chars(digits.begin(), digits.end(), value, base);
  return value;
}

// The mark of a block, or of the end, follows the level.
bool is_bzip2(std::string_view start) {
  return start.starts_with("BZh") &&
         (from(start, 4).starts_with("1AY&SY") || from(start, 4).starts_with("\x17\x72\x45\x38\x50\x90"));
}

// It has no mark: only the usual settings, the dictionary's size, the content's if known, and a zero.
bool is_lzma(std::string_view start) {
  if (start.size() < 18 || start[0] != '\x5D' || start[13] != '\0') return false;
  const std::uint64_t dictionary = little_endian(start.substr(1, 4));
  const std::uint64_t size = little_endian(start.substr(5, 8));
  return dictionary > 0 && dictionary % 4096 == 0 && (size == UINT64_MAX || (size > 0 && size >> 38U == 0));
}

// The first name ends where the header says.
bool is_cpio(std::string_view start) {
  const auto has_name = [&](std::size_t offset, std::uint64_t size) {
    return size > 1 && from(start, offset).find('\0') == size - 1;
  };
  if (start.starts_with("070701") || start.starts_with("070702"))
    return has_name(110, number(from(start, 94).substr(0, 8), 16));
  if (start.starts_with("070707")) return has_name(76, number(from(start, 59).substr(0, 6), 8));
  return start.starts_with("\xC7\x71") && has_name(26, little_endian(from(start, 20).substr(0, 2)));
}

bool is_tar(std::string_view start) {
  return from(start, 257).starts_with("ustar\0"sv) || from(start, 257).starts_with("ustar  \0"sv);
}

bool is_ar(std::string_view start) {
  return start.starts_with("!<arch>\n") && from(start, 66).starts_with("`\n");
}

}  // namespace

int compression_of(std::string_view start) {
  for (const auto& [mark, compression] : kMarks) {
    if (start.starts_with(mark)) return compression;
  }
  if (is_bzip2(start)) return ARCHIVE_FILTER_BZIP2;
  return is_lzma(start) ? ARCHIVE_FILTER_LZMA : ARCHIVE_FILTER_NONE;
}

Packing packing_of(std::string_view start) {
  // First, since a tar file starts with a member's name, which may look like anything.
  if (is_tar(start) || is_ar(start) || is_cpio(start)) return Packing::stored;
  if (compression_of(start) != ARCHIVE_FILTER_NONE) return Packing::compressed;
  if (start.starts_with("PK\x03\x04")) return Packing::zip;
  const auto is_its_mark = [&](std::string_view mark) { return start.starts_with(mark); };
  return std::ranges::any_of(kUnreadableMarks, is_its_mark) ? Packing::unreadable : Packing::none;
}

}  // namespace trimus::archive
