#include "shared/tree/scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <system_error>

#include "shared/archive/archive.h"
#include "shared/os/io.h"
#include "shared/text/units.h"
#include "shared/tree/parallel.h"
#include "shared/tree/tree_reader.h"

namespace trimus {
namespace {

constexpr std::uint64_t kLargestIgnoreFile = kMiB;
constexpr std::uint64_t kMemoryPerName = 96;
constexpr std::uint64_t kMostRuleMemory = 96 * kMiB;
constexpr std::uint64_t kMostPathBytes = 256 * kMiB;
// Opening each directory from the top would take a third of the time in a deep tree.
constexpr std::size_t kKeptAbove = 8;

std::int64_t nanoseconds_of(const timespec& time) {
  // A run can set an mtime that would overflow.
  constexpr std::int64_t kLatest = 9'000'000'000;
  return std::clamp<std::int64_t>(time.tv_sec, -kLatest, kLatest) * 1'000'000'000 + time.tv_nsec;
}

// One directory's entries.
struct Listing {
  std::string path;  // Empty, or ending in a slash.
  IgnoreRules rules;
  bool is_ignored = false;  // By the rules, even if it holds tracked files.
  bool is_read = false;
  std::vector<Scanned> entries;
  std::vector<Listing> children;  // In the order of their paths.
};

// Reads a level of the tree at a time, with the level's directories shared among threads.
class Scanner {
 public:
  Scanner(const Directory& root, const ScanOptions& options) : root_(root), options_(options) {}

  std::vector<Scanned> scan() {
    Listing top{.rules = options_.rules};
    std::vector<Listing*> level{&top};
    for (int depth = 0; !level.empty(); ++depth) {
      if (depth > kMaxDepth)
        throw archive::TooLarge(fmt::format("it nests directories more than {} deep", kMaxDepth));
      in_parallel(level.size(), 2, [&](std::size_t first, std::size_t end) {
        TreeReader tree(root_, options_.access, kKeptAbove);
        for (std::size_t index = first; index < end; ++index) read_if_allowed(tree, *level[index]);
      });
      std::vector<Listing*> next;
      for (Listing* listing : level) {
        for (Listing& child : listing->children) next.push_back(&child);
      }
      level = std::move(next);
    }
    std::vector<Scanned> all;
    all.reserve(count_);
    flatten(top, all);
    return all;
  }

 private:
  void read_if_allowed(TreeReader& tree, Listing& listing) {
    try {
      if (const Directory* directory = tree.try_to_open(listing.path)) read(*directory, listing);
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::permission_denied || listing.path.empty()) throw;
      listing.entries.clear();
    }
  }

  void read(const Directory& directory, Listing& listing) {
    options_.checkpoint();
    directory.for_each([&](const Directory::Entry& entry) {
      listing.entries.push_back(
          {listing.path + entry.name, Stamp::of(entry.status), disk_size_of(entry.status)});
      path_bytes_ += listing.entries.back().path.size();
      if (++count_ > kMaxScanned || path_bytes_ > kMostPathBytes)
        throw archive::TooLarge(
            fmt::format("it holds more than {} files, or too many with long paths", kMaxScanned));
      if (entry.name == ".gitignore" && entry.is_file() && !listing.is_ignored &&
          listing.entries.back().stamp.size <= kLargestIgnoreFile) {
        add_rules(read_all(directory.open_file(entry.name).get(), kLargestIgnoreFile, entry.name), listing);
      }
    });
    std::ranges::sort(listing.entries, {}, &Scanned::path);
    for (Scanned& entry : listing.entries) judge(entry, listing);
    std::ranges::sort(listing.children, {}, &Listing::path);
    listing.is_read = true;
  }

  // Hard links give a run any number of large files for nothing, and each name of a rule takes memory.
  void add_rules(const std::string& text, Listing& listing) {
    const auto names = std::ranges::count_if(text, [](char c) { return c == '\n' || c == '/'; });
    rule_memory_ += text.size() + kMemoryPerName * static_cast<std::uint64_t>(names);
    if (rule_memory_ > kMostRuleMemory) throw archive::TooLarge("its .gitignore files hold too many rules");
    listing.rules = listing.rules.with(listing.path, text);
  }

  void judge(Scanned& entry, Listing& listing) const {
    if (!listing.is_ignored) options_.checkpoint();  // Hostile rules can be slow to match.
    const bool is_git = std::string_view(entry.path).substr(listing.path.size()) == ".git";
    const bool by_rules =
        is_git || listing.is_ignored || listing.rules.ignores(entry.path, entry.is_directory());
    entry.is_ignored = by_rules && !options_.is_tracked(entry.path);
    if (entry.is_directory() && (!entry.is_ignored || options_.must_enter(entry.path)))
      listing.children.push_back({.path = entry.path + '/', .rules = listing.rules, .is_ignored = by_rules});
  }

  // "a.txt" lies between "a" and "a/b", so a directory's content may not come right after it.
  static void flatten(Listing& listing, std::vector<Scanned>& all) {
    for (const Listing& child : listing.children) {
      const std::string_view path(child.path.data(), child.path.size() - 1);
      std::ranges::lower_bound(listing.entries, path, {}, &Scanned::path)->is_entered = child.is_read;
    }
    auto child = listing.children.begin();
    for (Scanned& entry : listing.entries) {
      for (; child != listing.children.end() && child->path < entry.path; ++child) flatten(*child, all);
      all.push_back(std::move(entry));
    }
    for (; child != listing.children.end(); ++child) flatten(*child, all);
    listing = {};
  }

  const Directory& root_;
  const ScanOptions& options_;
  std::atomic<std::size_t> count_ = 0;
  std::atomic<std::uint64_t> path_bytes_ = 0;
  std::atomic<std::uint64_t> rule_memory_ = 0;
};

}  // namespace

Stamp Stamp::of(const struct stat& status) {
  return {status.st_ino, static_cast<std::uint64_t>(status.st_size), nanoseconds_of(status.st_mtim),
          nanoseconds_of(status.st_ctim), status.st_mode};
}

std::vector<Scanned> scan_tree(const Directory& root, const ScanOptions& options) {
  return Scanner(root, options).scan();
}

std::uint64_t disk_size_of(const struct stat& status) {
  constexpr std::uint64_t kBlockSize = 512;
  const std::uint64_t names = S_ISREG(status.st_mode) ? std::max<std::uint64_t>(status.st_nlink, 1) : 1;
  return std::max<std::uint64_t>(static_cast<std::uint64_t>(status.st_blocks) * kBlockSize / names, kKiB);
}

}  // namespace trimus
