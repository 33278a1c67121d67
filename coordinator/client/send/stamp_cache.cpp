#include "coordinator/client/send/stamp_cache.h"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "shared/text/units.h"

namespace trimus::cli {
namespace {

// Work is counted as the bytes that could be hashed in that time.
constexpr std::uint64_t kWorkOfOpening = 8 * kKiB;
constexpr std::uint64_t kWorkOfRecord = 100;

using StampBytes = std::array<char, 5 * sizeof(std::uint64_t)>;

StampBytes bytes_of(const Stamp& stamp) {
  return std::bit_cast<StampBytes>(
      std::array<std::uint64_t, 5>{stamp.inode, stamp.size, static_cast<std::uint64_t>(stamp.mtime),
                                   static_cast<std::uint64_t>(stamp.ctime), stamp.mode});
}

std::string_view view_of(const StampBytes& bytes) { return {bytes.data(), bytes.size()}; }

bool can_be_remembered(const WorkingTree::File& file) {
  return file.state == WorkingTree::File::State::read && file.stamp_shows_change;
}

}  // namespace

StampCache::StampCache(const fs::path& cache_directory, const WorkingTree& tree, const OwnCredentials& own)
    : file_(cache_directory, "stamps of " + tree.directory().native()),
      search_(fmt::format("{} {}", static_cast<int>(tree.hash()), own.fingerprint())) {}

void StampCache::recall(WorkingTree& tree) {
  file_.load([&](layer::Decoder& records) {
    if (records.text() != search_) return;
    auto file = tree.files().begin();
    const auto end = tree.files().end();
    for (std::string_view path = records.text(); !path.empty(); path = records.text()) {
      const std::string_view stamp = records.text();
      const layer::ObjectId id = records.id();
      const auto verdict = static_cast<Verdict>(records.number());
      while (file != end && file->path < path) ++file;
      if (file == end || file->path != path || view_of(bytes_of(file->stamp)) != stamp) continue;
      file->state = WorkingTree::File::State::read;
      file->id = id;
      file->verdict = verdict;
      file->stamp_shows_change = true;
      recalled_work_ += kWorkOfOpening + file->size();
      ++file;
    }
  });
}

void StampCache::remember(const WorkingTree& tree) const {
  std::uint64_t work = 0;
  for (const WorkingTree::File& file : tree.files())
    work += can_be_remembered(file) ? kWorkOfOpening + file.size() : 0;
  if (work <= recalled_work_ + kWorkOfRecord * tree.files().size()) return;

  layer::Encoder records;
  records.text(search_);
  for (const WorkingTree::File& file : tree.files()) {
    if (!can_be_remembered(file)) continue;
    records.text(file.path);
    records.text(view_of(bytes_of(file.stamp)));
    records.id(file.id);
    records.number(static_cast<std::uint64_t>(file.verdict));
  }
  records.text("");
  file_.store(records);
}

}  // namespace trimus::cli
