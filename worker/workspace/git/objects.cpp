#include "worker/workspace/git/objects.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "shared/base/invalid_input.h"
#include "shared/layer/encoding.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/cache/pack.h"
#include "worker/workspace/git/scratch_repository.h"

namespace trimus::worker {
namespace {

constexpr const char* kListingFile = "listing";
constexpr std::size_t kLargestListing = 256 * kMiB;
constexpr std::size_t kMostModuleSettings = 4096;

constexpr const char* kListScript = R"(git ls-tree -r -l -z "$COMMIT^{commit}"
printf '\0'
git config --no-includes --blob "$COMMIT:.gitmodules" -z --get-regexp '^submodule\..*\.(path|url|update)$' || :
)";

std::uint64_t parse_object_size(std::string_view text) {
  constexpr std::uint64_t kLargestObject = std::uint64_t{1} << 40U;
  std::uint64_t size = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  if (error != std::errc() || end != text.end() || size > kLargestObject)
    throw InvalidInput("git gave " + quote(text) + " as an object's size");
  return size;
}

// From "MODE TYPE ID SIZE\tPATH", where the size is padded.
layer::Entry parse_listed(const std::string& line) {
  const std::size_t tab = line.find('\t');
  const std::vector<std::string> words = split(std::string_view(line).substr(0, tab), ' ');
  if (tab == std::string::npos || words.size() < 4) throw InvalidInput("git listed " + quote(line));
  layer::Entry entry{line.substr(tab + 1),
                     {layer::parse_git_mode(words[0]), layer::ObjectId::from_hex(words[2])}};
  if (entry.version.has_content()) entry.version.size = parse_object_size(words.back());
  check_git_path(entry.path);
  return entry;
}

std::string encode_listing(GitProcess& git) {
  layer::Tree entries;
  std::size_t size = 0;
  for (std::string line; !(line = git.expect('\0')).empty();) {
    // A small repository can name one tree over and over.
    size += line.size();
    if (entries.size() == kMostGitEntries || size > kLargestListing / 2)
      throw InvalidInput("the commit has more files than a workspace can hold");
    entries.push_back(parse_listed(line));
  }
  sort_git_entries(entries);
  layer::make_whole(entries);  // Throws if one lies beneath a link or a submodule.
  layer::Encoder encoder;
  encoder.manifest({.hash = entries.empty() ? layer::Hash::sha1 : entries.front().version.id.hash(),
                    .entries = std::move(entries)});
  for (std::size_t count = 0; const auto setting = git.next('\0'); ++count) {
    if (count < kMostModuleSettings && setting->size() < 4 * kKiB && !setting->empty())
      encoder.text(*setting);
  }
  encoder.text("");
  return encoder.bytes();
}

}  // namespace

CommitListing list_commit(const GitContext& context, const std::string& origin,
                          const std::vector<Cache::Hold>& objects, const layer::ObjectId& commit) {
  const auto build = [&](const Cache::Item& item) {
    const ScratchRepository repository(context, commit.hash(), objects);
    GitProcess git(context, repository.place().with({{"COMMIT", commit.hex()}}), kListScript);
    write_all(create_readable_file(item.path / kListingFile).get(), encode_listing(git));
  };
  const Cache::Hold item =
      context.cache.obtain(context.company(), "commit-" + sha256_hex(commit.hex() + ' ' + origin), build,
                           [&] { check_progress(context); });
  const std::string bytes = read_file(item->path / kListingFile, kLargestListing);
  layer::Decoder decoder(bytes);
  CommitListing listing{decoder.manifest().entries};
  for (std::string_view setting; !(setting = decoder.text()).empty();) {
    const std::size_t end = setting.find('\n');
    if (end != setting.npos) listing.modules[std::string(setting.substr(0, end))] = setting.substr(end + 1);
  }
  return listing;
}

void read_objects(const GitContext& context, const GitPlace& place, std::string_view type,
                  const std::vector<layer::ObjectId>& ids,
                  const std::function<void(const layer::ObjectId& id, std::uint64_t size,
                                           const ObjectBytes& bytes)>& take) {
  if (ids.empty()) return;
  GitProcess git(context, place, "exec git cat-file --batch --buffer", as_lines(ids));
  for (const layer::ObjectId& id : ids) {
    const auto damaged = [&] {
      return std::runtime_error(fmt::format("the {} {} is missing or damaged", type, id.hex()));
    };
    const std::vector<std::string> words = split(git.expect('\n'), ' ');
    if (words.size() != 3 || words[1] != type) throw damaged();
    const std::uint64_t size = parse_object_size(words[2]);
    take(id, size, [&](const layer::Sink& sink) {
      layer::Digest digest(id.hash(), type, size);
      git.read(size, [&](std::string_view bytes) {
        digest.add(bytes);
        sink(bytes);
      });
      if (digest.finish() != id) throw damaged();
    });
    git.expect('\n');
  }
  git.finish();
}

void check_git_path(const std::string& path) {
  if (const auto objection = layer::objection_to(path))
    throw InvalidInput(fmt::format("the file {} {}", quote(path), *objection));
}

void sort_git_entries(layer::Tree& entries) {
  std::ranges::sort(entries, {}, &layer::Entry::path);
  const auto twice = std::ranges::adjacent_find(entries, {}, &layer::Entry::path);
  if (twice != entries.end()) throw InvalidInput("a commit has " + quote(twice->path) + " twice");
}

}  // namespace trimus::worker
