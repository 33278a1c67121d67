#include "shared/archive/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "shared/archive/expand.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "tests/support/expectations.h"

namespace trimus::archive {
namespace {

using test::complaint_of;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Limits kLimits{.bytes = kMiB, .entries = 100};

// An entry as an attacker may write it.
struct Forged {
  std::string path;
  mode_t mode = S_IFREG | 0644;
  std::string link;  // For a regular file, a hard link's target.
  std::string content = "hostile";
};

UniqueFd forge(const std::vector<Forged>& entries) {
  UniqueFd file = memory_file("forged", {});
  struct archive* writer = ::archive_write_new();
  ::archive_write_set_format_pax_restricted(writer);
  ::archive_write_add_filter_gzip(writer);
  ::archive_write_open_fd(writer, file.get());
  for (const Forged& forged : entries) {
    archive_entry* entry = ::archive_entry_new();
    const bool has_content = S_ISREG(forged.mode) && forged.link.empty();
    ::archive_entry_copy_pathname(entry, forged.path.c_str());
    ::archive_entry_set_mode(entry, forged.mode);
    ::archive_entry_set_size(entry, has_content ? std::ssize(forged.content) : 0);
    if (!forged.link.empty())
      (S_ISLNK(forged.mode) ? ::archive_entry_copy_symlink : ::archive_entry_copy_hardlink)(
          entry, forged.link.c_str());
    EXPECT_GE(::archive_write_header(writer, entry), ARCHIVE_WARN) << forged.path;
    if (has_content) ::archive_write_data(writer, forged.content.data(), forged.content.size());
    ::archive_entry_free(entry);
  }
  ::archive_write_free(writer);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string compressed(const std::string& bytes, int compression = ARCHIVE_FILTER_GZIP) {
  std::string out(bytes.size() + kKiB, '\0');
  std::size_t size = 0;
  struct archive* writer = ::archive_write_new();
  ::archive_write_set_format_raw(writer);
  ::archive_write_add_filter(writer, compression);
  ::archive_write_open_memory(writer, out.data(), out.size(), &size);
  archive_entry* entry = ::archive_entry_new();
  ::archive_entry_set_filetype(entry, S_IFREG);
  ::archive_write_header(writer, entry);
  ::archive_write_data(writer, bytes.data(), bytes.size());
  ::archive_entry_free(entry);
  ::archive_write_free(writer);
  out.resize(size);
  return out;
}

struct stat status_of(const fs::path& path) {
  struct stat status{};
  EXPECT_EQ(::lstat(path.c_str(), &status), 0) << path;
  return status;
}

class Archives : public testing::Test {
 protected:
  Archives() {
    for (const fs::path& directory : {source_, target_, outside_}) fs::create_directory(directory);
    replace_file(outside_ / "victim", "untouched");
  }

  std::string packed(const std::vector<std::string>& paths, const PackOptions& options = {kLimits}) {
    const UniqueFd out = memory_file("packed", {});
    skipped_ = pack(source_, paths, out.get(), options).skipped;
    ::lseek(out.get(), 0, SEEK_SET);
    return read_all(out.get(), kGiB, "the archive");
  }

  std::string verdict_on(const UniqueFd& file) {
    return complaint_of([&] { unpack(file.get(), target_, {kLimits}); });
  }

  void expect_nothing_escaped() {
    EXPECT_EQ(read_file(outside_ / "victim"), "untouched");
    EXPECT_EQ(status_of(outside_ / "victim").st_nlink, 1U);
    EXPECT_EQ(std::distance(fs::directory_iterator(outside_), {}), 1);
    EXPECT_EQ(std::distance(fs::directory_iterator(root_.path()), {}), 3);
  }

  TemporaryDirectory root_;
  fs::path source_ = root_.path() / "source";
  fs::path target_ = root_.path() / "target";
  fs::path outside_ = root_.path() / "outside";
  std::vector<std::string> skipped_;
};

TEST_F(Archives, KeepNamesContentModesLinksAndTimes) {
  const std::string deep = std::string(200, 'd') + "/" + std::string(255, 'f');
  const std::vector<std::string> files{"with space", "new\nline",   "-dash",     "caf\xC3\xA9",
                                       "latin\xE9",  "back\\slash", ".github/x", deep};
  for (const std::string& name : files) {
    fs::create_directories((source_ / name).parent_path());
    write_all(open_file(source_ / name, O_WRONLY | O_CREAT).get(), name);
  }
  const std::string binary = random_bytes(700 * kKiB);
  replace_file(source_ / "tool", binary, 0700);
  fs::create_directory(source_ / "empty");
  fs::create_symlink("/nowhere/" + deep, source_ / "link");
  fs::create_hard_link(source_ / "-dash", source_ / "twin");
  const std::array times{timespec{.tv_sec = 1'000'000'000}, timespec{.tv_sec = 1'000'000'000}};
  for (const char* name : {"tool", "link", ".github"})
    ::utimensat(AT_FDCWD, (source_ / name).c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  std::vector<std::string> paths = files;
  paths.insert(paths.end(), {"tool", "empty", "link", "twin", ".github"});

  for (const Compression compression : {Compression::gzip, Compression::zstd}) {
    fs::remove_all(target_);
    fs::create_directory(target_);
    const std::string bytes = packed(paths, {kLimits, compression});
    EXPECT_TRUE(bytes == packed({paths.rbegin(), paths.rend()}, {kLimits, compression}));
    ASSERT_EQ(verdict_on(memory_file("archive", bytes)), "(accepted)");
    EXPECT_EQ(list(memory_file("archive", bytes).get(), kLimits).size(), paths.size());

    for (const std::string& name : files) EXPECT_EQ(read_file(target_ / name), name);
    EXPECT_TRUE(read_file(target_ / "tool") == binary);
    EXPECT_EQ(read_file(target_ / "twin"), "-dash");
    EXPECT_NE(status_of(target_ / "tool").st_mode & S_IXUSR, 0U);
    EXPECT_EQ(status_of(target_ / "-dash").st_mode & S_IXUSR, 0U);
    EXPECT_TRUE(fs::is_directory(target_ / "empty"));
    EXPECT_EQ(fs::read_symlink(target_ / "link"), "/nowhere/" + deep);
    for (const char* name : {"tool", "link", ".github"})
      EXPECT_EQ(status_of(target_ / name).st_mtime, 1'000'000'000) << name;
  }
}

TEST_F(Archives, PackingFollowsNoLinkAndOpensNoSpecialFile) {
  fs::create_symlink(outside_, source_ / "door");
  fs::create_directory(source_ / ".git");
  replace_file(source_ / ".git/config", "");
  ASSERT_EQ(::mkfifo((source_ / "pipe").c_str(), 0600), 0);
  const std::string absolute = outside_ / "victim";
  const std::string bytes =
      packed({"door", "door/victim", "pipe", "gone", "../outside/victim", absolute, ".git/config"});
  EXPECT_THAT(skipped_,
              ElementsAre("../outside/victim", ".git/config", absolute, "door/victim", "gone", "pipe"));
  const std::vector<Entry> entries = list(memory_file("archive", bytes).get(), kLimits);
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].link_target, outside_);
}

TEST_F(Archives, PackingRefusesAHugeSparseFileUnreadAndStopsWhenAsked) {
  replace_file(source_ / "sparse", "");
  fs::resize_file(source_ / "sparse", 100 * kGiB);
  EXPECT_THROW(packed({"sparse"}), TooLarge);
  const auto give_up = [](std::uint64_t bytes) {
    if (bytes > 0) throw std::out_of_range("enough");
  };
  EXPECT_THROW(packed({"sparse"}, {.limits = {.bytes = 100 * kGiB}, .progress = give_up}), std::out_of_range);
}

TEST_F(Archives, HostileOnesAreRefusedAndWriteNothingOutside) {
  const Forged door{"door", S_IFLNK, outside_};
  std::string deep;
  for (int i = 0; i < 200; ++i) deep += "d/";
  const struct {
    std::vector<Forged> entries;
    const char* complaint;
  } cases[] = {
      {{{outside_ / "victim"}}, "absolute"},
      {{{"../outside/victim"}}, "leads out"},
      {{{"a/../../new"}}, "leads out"},
      {{{"..", S_IFDIR | 0777}}, "leads out"},
      {{door, {"door/victim"}}, "is a link"},
      {{door, {"door/sub/new"}}, "is a link"},
      {{door, {"door/", S_IFDIR | 0777}}, "is a link"},
      {{{"up", S_IFLNK, ".."}, {"up/new"}}, "is a link"},
      {{{"door/x"}, door, {"door/victim"}}, "would replace a directory"},
      {{{".", S_IFLNK, outside_}, {"victim"}}, "has no name"},
      {{{"hard", S_IFREG, outside_ / "victim"}, {"hard"}}, "hard link"},
      {{{"null", S_IFCHR | 0666}}, "device"},
      {{{"disk", S_IFBLK | 0666}}, "device"},
      {{{"pipe", S_IFIFO | 0666}}, "pipe"},
      {{{".git/hooks/pre-commit"}}, ".git directory"},
      {{{"sub/.GIT"}}, ".git directory"},
      {{{std::string(5000, 'n')}}, "too long"},
      {{{.path = "bomb", .content = std::string(kMiB + 1, '\0')}}, "more than 1 MiB"},
      {std::vector<Forged>(3, {.path = "bomb", .content = std::string(kMiB / 2, '\0')}), "more than 1 MiB"},
      {std::vector<Forged>(101, {"many"}), "more than 100 files"},
      {std::vector<Forged>(101, {"./", S_IFDIR}), "more than 100 files"},
      {{{deep + "file"}}, "more than 100 files"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.entries.back().path.substr(0, 40));
    fs::remove_all(target_);
    fs::create_directory(target_);
    EXPECT_THAT(verdict_on(forge(c.entries)), HasSubstr(c.complaint));
    expect_nothing_escaped();
  }
}

TEST_F(Archives, LinksInTheTargetAreReplacedAndNeverWrittenThrough) {
  fs::create_symlink(outside_ / "victim", target_ / "soft");
  fs::create_symlink(outside_ / "new", target_ / "dangling");
  fs::create_hard_link(outside_ / "victim", target_ / "hard");
  fs::create_symlink(outside_, target_ / "door");
  EXPECT_EQ(
      verdict_on(forge({{"soft"}, {"dangling"}, {"hard"}, {"own", S_IFLNK, outside_ / "victim"}, {"own"}})),
      "(accepted)");
  for (const char* name : {"soft", "dangling", "hard", "own"})
    EXPECT_EQ(read_file(target_ / name), "hostile");
  EXPECT_THAT(verdict_on(forge({{"door/victim"}})), HasSubstr("is a link"));
  expect_nothing_escaped();
}

TEST_F(Archives, NestedEmptyStreamsAreRefusedAndASearchOfThemCanBeStopped) {
  std::string nested = compressed("");
  for (int layer = 0; layer < 5; ++layer) {
    std::string repeated;
    for (int copy = 0; copy < 1000; ++copy) repeated += nested;
    nested = compressed(repeated);
  }
  const UniqueFd file = memory_file("nested", nested);
  EXPECT_THAT(verdict_on(file), HasSubstr("is not a tar file"));
  std::size_t seen = 0;
  const PieceSink stop_soon = [&](std::size_t /*depth*/, std::string_view bytes) {
    seen += bytes.size();
    if (seen > kMiB) throw std::range_error("enough");
  };
  EXPECT_THROW(read_expanded(file.get(), stop_soon), std::range_error);
}

TEST_F(Archives, ASearchTakesOffEachCompressionInTurn) {
  std::string nested = "the content";
  for (const int compression : {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_XZ,
                                ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_LZ4, ARCHIVE_FILTER_ZSTD})
    nested = compressed(nested, compression);
  const std::string skippable_frame("\x50\x2A\x4D\x18\0\0\0\0", 8);
  std::array<std::string, kDepths> seen;
  EXPECT_TRUE(read_expanded(memory_file("nested", skippable_frame + nested).get(),
                            [&](std::size_t depth, std::string_view bytes) { seen.at(depth) += bytes; }));
  EXPECT_EQ(seen[6], "the content");
}

TEST_F(Archives, DangerousModesAreDropped) {
  const mode_t before = status_of(target_).st_mode;
  ASSERT_EQ(verdict_on(forge({{"./", S_IFDIR | 07777}, {"./su", S_IFREG | 07777}, {"d", S_IFDIR | 07777}})),
            "(accepted)");
  for (const char* name : {"su", "d"}) EXPECT_EQ(status_of(target_ / name).st_mode & 07122U, 0100U) << name;
  EXPECT_EQ(status_of(target_).st_mode, before);
}

TEST_F(Archives, DamageIsReportedAndAnEmptyOneIsFine) {
  replace_file(source_ / "file", random_bytes(100 * kKiB));
  const std::string whole = packed({"file"});
  for (const std::string& bytes : {whole.substr(0, whole.size() / 2), std::string(2000, 'x')})
    EXPECT_THAT(verdict_on(memory_file("archive", bytes)), HasSubstr("damaged"));
  for (const Compression compression : {Compression::gzip, Compression::zstd})
    EXPECT_EQ(verdict_on(memory_file("archive", packed({}, {kLimits, compression}))), "(accepted)");
}

}  // namespace
}  // namespace trimus::archive
