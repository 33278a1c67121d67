// An archive, unpacked beside a directory that it must not touch.
//
// Mutation cannot find its way through checksums and octal fields, so an input that starts with "entries" is
// a description of a tar file, with a line for each entry: TYPEFLAG PATH [CONTENT or LINK]. Any other input
// is the archive itself.
#include "shared/archive/archive.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "shared/os/files.h"
#include "tests/fuzz/targets/checks.h"
#include "tests/fuzz/targets/targets.h"

namespace trimus::fuzz {
namespace {

constexpr std::size_t kBlock = 512;
constexpr trimus::archive::Limits kLimits{.bytes = 4096, .entries = 16};

std::string tar_entry(std::string_view line) {
  std::vector<std::string> words = split(line, ' ');
  words.resize(std::max<std::size_t>(words.size(), 3));
  const char type = words[0].empty() ? '0' : words[0].front();
  const bool is_link = type == '1' || type == '2';
  std::string rest = join({words.begin() + 2, words.end()}, " ");
  if (type == 'x') rest = fmt::format("{:04} {}\n", rest.size() + 6, rest);  // A pax record: KEY=VALUE.
  const std::string content = is_link ? "" : rest;

  std::string header(kBlock, '\0');
  const auto put = [&](std::size_t at, const std::string& text) { text.copy(&header[at], 100); };
  put(0, words[1]);
  put(100, "0007777");
  put(124, fmt::format("{:011o}", content.size()));
  header[156] = type;
  if (is_link) put(157, rest);
  put(257, std::string("ustar\0"
                       "00",
                       8));
  return header + content + std::string((kBlock - content.size() % kBlock) % kBlock, '\0');
}

std::string archive_from(std::string_view input) {
  std::string bytes;
  if (input.starts_with("entries\n")) {
    for (const std::string& line : split(input.substr(8), '\n')) {
      if (!line.empty()) bytes += tar_entry(line);
    }
  } else {
    bytes = input;
  }
  for (std::size_t at = 0; at + kBlock <= bytes.size(); at += kBlock) {
    if (bytes.compare(at + 257, 5, "ustar") != 0) continue;
    bytes.replace(at + 148, 8, 8, ' ');
    unsigned sum = 0;
    for (const char byte : std::string_view(bytes).substr(at, kBlock))
      sum += static_cast<unsigned char>(byte);
    bytes.replace(at + 148, 7, fmt::format("{:07o}", sum));
  }
  return bytes;
}

struct stat status_of(const fs::path& path) {
  struct stat status{};
  require(::lstat(path.c_str(), &status) == 0, "what is listed can be examined");
  return status;
}

// Each path beneath `root` with its mode and content.
using Tree = std::map<std::string, std::pair<mode_t, std::string>>;

Tree tree_of(const fs::path& root) {
  Tree tree;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
    auto& [mode, content] = tree[entry.path().native().substr(root.native().size() + 1)];
    mode = status_of(entry.path()).st_mode;
    if (S_ISREG(mode)) content = read_file(entry.path());
    if (S_ISLNK(mode)) content = fs::read_symlink(entry.path());
  }
  return tree;
}

void check_harmless(const Tree& tree) {
  std::size_t bytes = 0;
  for (const auto& [path, file] : tree) {
    const auto& [mode, content] = file;
    require(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode), "there are only files, directories and links");
    require(S_ISLNK(mode) || (mode & 07022U) == 0, "nothing is setuid, or open to others");
    require(to_lower(fs::path(path).filename().native()) != ".git", "there is no .git");
    if (S_ISREG(mode)) bytes += content.size();
  }
  // A directory that the archive only implies is counted once it has been made.
  require(bytes <= kLimits.bytes && tree.size() <= kLimits.entries + 1, "the limits hold");
}

void check_round_trip(const fs::path& root, const Tree& tree) {
  std::vector<std::string> paths;
  for (const auto& [path, file] : tree) paths.push_back(path);
  const UniqueFd packed = memory_file("packed", "");
  require(trimus::archive::pack(root, paths, packed.get(), {kLimits}).skipped.empty(),
          "all of it can be packed");
  ::lseek(packed.get(), 0, SEEK_SET);
  const TemporaryDirectory copy;
  trimus::archive::unpack(packed.get(), copy.path(), {kLimits});
  require(tree_of(copy.path()) == tree, "packing and unpacking gives the tree back");
}

}  // namespace

void archive(std::string_view input) {
  const TemporaryDirectory scratch;
  const fs::path target = scratch.path() / "target";
  const fs::path outside = scratch.path() / "outside";
  fs::create_directory(target);
  fs::create_directory(outside);
  std::ofstream(outside / "canary") << "alive";
  // An earlier turn of a conversation can leave such a thing.
  fs::create_hard_link(outside / "canary", target / "hard");
  const auto surroundings = [&] {
    return std::tuple(tree_of(outside), fs::last_write_time(outside), fs::last_write_time(outside / "canary"),
                      std::distance(fs::directory_iterator(scratch.path()), {}));
  };
  const auto before = surroundings();

  const UniqueFd file = memory_file("archive", archive_from(input));
  const auto totals = accepted([&] { return trimus::archive::unpack(file.get(), target, {kLimits}); });
  require(surroundings() == before, "nothing outside the directory changes");
  if (fs::is_regular_file(fs::symlink_status(target / "hard")) && fs::hard_link_count(target / "hard") == 2)
    fs::remove(target / "hard");
  const Tree tree = tree_of(target);
  check_harmless(tree);
  if (!totals) return;

  ::lseek(file.get(), 0, SEEK_SET);
  for (const auto& entry : trimus::archive::list(file.get(), kLimits))
    require(tree.contains(entry.path), "all that is listed was unpacked");
  check_round_trip(target, tree);
}

}  // namespace trimus::fuzz
