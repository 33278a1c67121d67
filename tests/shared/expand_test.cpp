#include "shared/archive/expand.h"
#include "shared/archive/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "tests/support/expectations.h"

namespace trimus::archive {
namespace {

using namespace std::string_literals;

// Long and regular enough that no compression leaves the needle as it is.
const std::string kNeedle = "needle-needle-needle-needle";
const std::string kText = std::string(1000, 'a') + kNeedle + std::string(1000, 'a');

struct Form {
  int format = ARCHIVE_FORMAT_RAW;
  int compression = ARCHIVE_FILTER_NONE;
  const char* options = "";
};

// Each member is given in parts.
std::string written(const Form& form, const std::vector<std::vector<std::string_view>>& members) {
  const UniqueFd file = memory_file("written", {});
  struct archive* writer = ::archive_write_new();
  ::archive_write_set_format(writer, form.format);
  ::archive_write_add_filter(writer, form.compression);
  EXPECT_EQ(::archive_write_set_options(writer, form.options), ARCHIVE_OK) << form.options;
  ::archive_write_set_passphrase(writer, "passphrase");
  ::archive_write_open_fd(writer, file.get());
  for (const auto& parts : members) {
    la_int64_t size = 0;
    for (const std::string_view part : parts) size += std::ssize(part);
    archive_entry* entry = ::archive_entry_new();
    ::archive_entry_set_pathname(entry, "member");
    ::archive_entry_set_mode(entry, S_IFREG | 0644);
    ::archive_entry_set_size(entry, size);
    EXPECT_EQ(::archive_write_header(writer, entry), ARCHIVE_OK);
    for (const std::string_view part : parts) ::archive_write_data(writer, part.data(), part.size());
    ::archive_entry_free(entry);
  }
  ::archive_write_free(writer);
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), kGiB, "the archive");
}

std::string compressed(int compression, std::string_view bytes = kText) {
  return written({.compression = compression}, {{bytes}});
}

std::string archived(int format, std::string_view bytes, const char* options = "") {
  return written({.format = format, .options = options}, {{bytes}});
}

std::string search(const std::string& bytes) {
  bool is_found = false;
  const bool is_whole = read_expanded(
      memory_file("searched", bytes).get(),
      [&](std::size_t, std::string_view piece) { is_found = is_found || piece.find(kNeedle) != piece.npos; });
  return std::string(is_found ? "found" : "not found") + (is_whole ? "" : ", not whole");
}

// Follows a member of zeros in a tar file, by when a decoder has filled that much of its window.
std::string after_zeros(std::size_t mebibytes, std::string_view bytes) {
  const std::string zeros(kMiB, '\0');
  return written({ARCHIVE_FORMAT_TAR_USTAR, ARCHIVE_FILTER_ZSTD},
                 {std::vector<std::string_view>(mebibytes, zeros), {bytes}});
}

TEST(Expanding, EachCompressionIsSearchedAndIsNotWholeIfCutShort) {
  const std::string noise = random_bytes(10 * kKiB);
  for (const int compression :
       {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_LZMA,
        ARCHIVE_FILTER_LZIP, ARCHIVE_FILTER_LZ4, ARCHIVE_FILTER_ZSTD}) {
    SCOPED_TRACE(compression);
    EXPECT_THAT(compressed(compression), testing::Not(testing::HasSubstr(kNeedle)));
    EXPECT_EQ(search(compressed(compression)), "found");
    const std::string cut = compressed(compression, noise + kText).substr(0, noise.size() / 2);
    EXPECT_EQ(search(cut), "not found, not whole");
    EXPECT_EQ(search(archived(ARCHIVE_FORMAT_ZIP, cut)), "not found, not whole");
  }
}

TEST(Expanding, AnEmptyStreamIsWhole) {
  for (const int compression : {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_ZSTD})
    EXPECT_EQ(search(compressed(compression, "")), "not found") << compression;
}

TEST(Expanding, CpioAndRpmAreSearched) {
  const std::string member = compressed(ARCHIVE_FILTER_GZIP);
  for (const int format :
       {ARCHIVE_FORMAT_CPIO_POSIX, ARCHIVE_FORMAT_CPIO_SVR4_NOCRC, ARCHIVE_FORMAT_CPIO_BIN_LE})
    EXPECT_EQ(search(archived(format, member)), "found") << format;
  const std::string lead = "\xED\xAB\xEE\xDB\x03" + std::string(91, '\0');
  const std::string empty_header = "\x8E\xAD\xE8\x01" + std::string(12, '\0');
  const std::string payload = compressed(ARCHIVE_FILTER_XZ, archived(ARCHIVE_FORMAT_CPIO_SVR4_NOCRC, member));
  EXPECT_EQ(search(lead + empty_header + empty_header + payload), "found");
}

TEST(Expanding, WhatCannotBeDecodedIsNotWhole) {
  std::string zip = archived(ARCHIVE_FORMAT_ZIP, kText);
  EXPECT_EQ(search(zip), "found");
  for (const int method : {9, 98}) {  // Deflate64 and PPMd.
    zip[8] = static_cast<char>(method);
    EXPECT_EQ(search(zip), "not found, not whole");
  }
  EXPECT_EQ(search(archived(ARCHIVE_FORMAT_ZIP, kText, "encryption=zipcrypt")), "not found, not whole");
  EXPECT_EQ(search(compressed(ARCHIVE_FILTER_COMPRESS)), "not found, not whole");
}

TEST(Expanding, TheSearchGoesOnAfterADamagedMember) {
  const std::string member = compressed(ARCHIVE_FILTER_GZIP);
  EXPECT_EQ(search(written({ARCHIVE_FORMAT_ZIP}, {{member.substr(0, 15)}, {member}})), "found, not whole");
}

TEST(Expanding, PaddingIsHarmlessUnlessAnArchiveFollowsIt) {
  const std::string padding(100 * kKiB, '\0');
  for (const std::string& first :
       {compressed(ARCHIVE_FILTER_GZIP, "x"), archived(ARCHIVE_FORMAT_TAR_USTAR, "x"),
        archived(ARCHIVE_FORMAT_CPIO_SVR4_NOCRC, "x")}) {
    EXPECT_EQ(search(first + padding), "not found");
    EXPECT_EQ(search(first + padding + "a signature"), "not found");
    EXPECT_EQ(search(first + padding + compressed(ARCHIVE_FILTER_GZIP)), "not found, not whole");
    EXPECT_EQ(search(first + '\0' + compressed(ARCHIVE_FILTER_GZIP)), "not found, not whole");
  }
}

TEST(Expanding, WhatOnlyStartsLikeAnArchiveIsPlain) {
  for (const std::string& start :
       {"BZh is how bzip2 starts"s, "BZh9"s, "LZIP is a format"s, "!<arch>\nis how ar starts"s, "070701"s,
        "070707" + std::string(200, '7'), std::string(256, ' ') + "mustard",
        "]\0\0\x01"s + std::string(50, '\0'), "\xC7\x71"s}) {
    EXPECT_FALSE(is_packed(start)) << start;
    EXPECT_EQ(search(start + kText), "found") << start;
  }
}

TEST(Expanding, AHugeDictionaryOrWindowIsRefused) {
  // Each format's byte for 64 MiB, as `xz -9` has it, and for 512 MiB.
  const auto expect_limit = [](const std::string& before, int compression, std::size_t at, char fair,
                               char huge) {
    std::string stream = compressed(compression);
    stream[at] = fair;
    EXPECT_EQ(search(before + stream), "found") << compression;
    stream[at] = huge;
    EXPECT_EQ(search(before + stream), "not found, not whole") << compression;
  };
  expect_limit("", ARCHIVE_FILTER_LZIP, 5, 26, 29);
  expect_limit(compressed(ARCHIVE_FILTER_LZIP, "first"), ARCHIVE_FILTER_LZIP, 5, 26, 29);
  expect_limit("", ARCHIVE_FILTER_ZSTD, 5, '\x80', '\x98');

  std::string lzma = compressed(ARCHIVE_FILTER_LZMA);
  EXPECT_EQ(search(lzma.replace(1, 4, "\0\0\0\x04"s)), "found");
  EXPECT_EQ(search(lzma.replace(1, 4, "\0\0\0\x20"s)), "not found, not whole");

  // The block's header has a checksum, and is in a second stream.
  const std::string first = compressed(ARCHIVE_FILTER_XZ, "first");
  std::string xz = compressed(ARCHIVE_FILTER_XZ);
  EXPECT_EQ(search(first + xz.replace(16, 8, "\x1C\x00\x00\x00\x10\xCF\x58\xCC"s)), "found");
  EXPECT_EQ(search(first + xz.replace(16, 8, "\x22\x00\x00\x00\x82\x40\xAC\xDC"s)), "not found, not whole");
}

TEST(Expanding, NestedWindowsShareOneLimit) {
  const std::string twice = after_zeros(100, after_zeros(100, compressed(ARCHIVE_FILTER_GZIP)));
  EXPECT_EQ(search(twice), "found");
  EXPECT_EQ(search(after_zeros(100, twice)), "not found, not whole");
  EXPECT_EQ(search(written({ARCHIVE_FORMAT_TAR_USTAR}, {{twice}, {twice}})), "found");
}

TEST(Expanding, AnEndlessHeaderIsRefused) {
  const auto sparse = [](std::size_t holes) {
    std::string map = fmt::format("{}\n", holes);
    for (std::size_t i = 0; i < holes; ++i) map += "0\n0\n";
    map.resize(map.size() + 512 - (map.size() % 512));
    std::string tar = written(
        {ARCHIVE_FORMAT_TAR_USTAR},
        {{"22 GNU.sparse.major=1\n22 GNU.sparse.minor=0\n"}, {map}, {compressed(ARCHIVE_FILTER_GZIP)}});
    // Makes the first member a pax header, and mends its checksum.
    tar[156] = 'x';
    return tar.replace(148, 6, fmt::format("{:06o}", std::stoi(tar.substr(148, 6), nullptr, 8) + 'x' - '0'));
  };
  EXPECT_EQ(search(sparse(1000)), "found");
  EXPECT_EQ(search(sparse(3'000'000)), "not found, not whole");
  // An upload is refused before its map has been read to the end.
  const UniqueFd upload = memory_file("upload", sparse(3'000'000));
  EXPECT_THROW(list(upload.get(), {.bytes = kMiB}), TooLarge);
  EXPECT_LT(::lseek(upload.get(), 0, SEEK_CUR), 2 * kMiB);

  const auto named = [](std::size_t size) {
    std::string gzip = compressed(ARCHIVE_FILTER_GZIP);
    gzip[3] = '\x08';
    return gzip.insert(10, std::string(size, 'n') + '\0');
  };
  EXPECT_EQ(search(named(1000)), "found");
  EXPECT_EQ(search(named(90 * kMiB)), "not found, not whole");
}

}  // namespace
}  // namespace trimus::archive
