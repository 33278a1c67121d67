#include "worker/workspace/setup/key.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "shared/archive/paths.h"
#include "shared/layer/encoding.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/tree/tree_reader.h"

namespace trimus::worker {
namespace {

constexpr const char* kSecretPart = "the secret ";
constexpr int kMostLinks = 8;
constexpr std::size_t kMostKeys = 16;  // That are remembered for one submitter.

// A pattern that matches a directory matches all in it.
bool matches_path(const archive::Components& pattern, const std::string& path) {
  std::vector<bool> reached(pattern.size() + 1);  // By how many of its names are used up.
  reached[0] = true;
  for (const std::string& name : split(path, '/')) {
    std::vector<bool> next(reached.size());
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      if (!reached[at]) continue;
      if (pattern[at] == "**") {
        next[at] = reached[at + 1] = true;
      } else if (::fnmatch(pattern[at].c_str(), name.c_str(), 0) == 0) {
        next[at + 1] = true;
      }
    }
    if (reached.back() || next.back()) return true;
    reached = std::move(next);
  }
  return false;
}

std::string encode_parts(const std::map<std::string, std::string>& parts) {
  layer::Encoder out;
  out.number(parts.size());
  for (const auto& [name, digest] : parts) {
    out.text(name);
    out.text(digest);
  }
  return out.bytes();
}

std::vector<std::string> parts_that_differ(std::map<std::string, std::string> parts,
                                           std::string_view encoded) {
  std::vector<std::string> names;
  layer::Decoder in(encoded);
  for (std::uint64_t count = in.number(); count > 0; --count) {
    std::string name(in.text());
    const std::string_view digest = in.text();
    const auto part = parts.extract(name);
    if (!part || part.mapped() != digest) names.push_back(std::move(name));
  }
  for (const auto& [name, digest] : parts) names.push_back(name);
  return names;
}

// The latest first.
std::vector<fs::path> key_files(const Cache::Item& item) {
  std::vector<fs::path> files = entries_of(item.path);
  std::erase_if(files, [](const fs::path& file) { return file.extension() != ".key"; });
  std::ranges::sort(files, std::greater(), [](const fs::path& file) { return fs::last_write_time(file); });
  return files;
}

}  // namespace

SetupKey::SetupKey(CompanyId company, const std::string& submitter)
    : company_(std::move(company)), owner_(sha256_hex(submitter).substr(0, 32)) {}

// Long paths that are cut short may share a name.
void SetupKey::add(const std::string& name, std::string_view value) { parts_[name] += sha256_hex(value); }

void SetupKey::add_secret(const std::string& name, std::string_view value) {
  static const std::string kKey = random_bytes(32);
  add(kSecretPart + name, sha256_hex(kKey + std::string(value)));
}

bool SetupKey::add_files(const std::string& pattern, const layer::Tree& tree,
                         layer::ContentReader& contents) {
  const archive::Components names = archive::components_of(pattern);
  const std::string plain = join(names, "/");
  const std::string start = plain.substr(0, plain.find_first_of("*?[\\"));
  bool has_matched = false;
  for (auto entry = std::ranges::lower_bound(tree, start, {}, &layer::Entry::path);
       entry != tree.end() && entry->path.starts_with(start); ++entry) {
    if (!entry->version.has_content() || !(names.empty() || matches_path(names, entry->path))) continue;
    has_matched = true;
    std::string path = entry->path;
    for (int links = 0; links < kMostLinks; ++links) {
      const layer::Version version = layer::find(tree, path);
      add("the file " + quote(path),
          fmt::format("{} {} {}", static_cast<int>(version.kind), version.id.hex(), path));
      if (version.kind != layer::Kind::link) break;
      path = (fs::path(parent_of(path)) / contents.read(version)).lexically_normal();
    }
  }
  return has_matched;
}

std::string SetupKey::item_name() const { return "setup-" + sha256_hex(owner_ + encode_parts(parts_)); }

Cache::Hold SetupKey::recent_keys(Cache& cache) const {
  return cache.obtain(company_, "setup-keys-" + owner_, [](Cache::Item&) {}, [] {});
}

std::string SetupKey::explain_miss(Cache& cache) const {
  const Cache::Hold item = recent_keys(cache);
  const std::lock_guard turn(item->turn);
  std::optional<std::vector<std::string>> fewest;
  for (const fs::path& file : key_files(*item)) {
    std::vector<std::string> names = parts_that_differ(parts_, read_file(file, SIZE_MAX / 2));
    if (!fewest || names.size() < fewest->size()) fewest = std::move(names);
  }
  if (!fewest) return "it is your first on this worker";
  if (fewest->empty()) return "the worker has had to evict it";
  const bool has_secret =
      std::ranges::any_of(*fewest, [](const auto& name) { return name.starts_with(kSecretPart); });
  return fmt::format("{} changed{}", first_few(*fewest), has_secret ? ", or the worker was restarted" : "");
}

void SetupKey::remember(Cache& cache) const {
  const Cache::Hold item = recent_keys(cache);
  const std::lock_guard turn(item->turn);
  write_all(open_file(item->path / "unfinished", O_WRONLY | O_CREAT | O_TRUNC).get(), encode_parts(parts_));
  fs::rename(item->path / "unfinished", item->path / (item_name() + ".key"));
  for (std::vector<fs::path> files = key_files(*item); files.size() > kMostKeys; files.pop_back())
    fs::remove(files.back());
  Cache::measure(*item);
}

std::string first_few(std::vector<std::string> names) {
  constexpr std::size_t kShown = 3;
  if (names.size() > kShown + 1) {
    names[kShown] = fmt::format("{} more", names.size() - kShown);
    names.resize(kShown + 1);
  }
  if (names.size() < 2) return join(names, "");
  return join({names.begin(), names.end() - 1}, ", ") + " and " + names.back();
}

}  // namespace trimus::worker
