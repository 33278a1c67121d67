#include "coordinator/client/apply/renames.h"

#include <algorithm>
#include <set>
#include <utility>

#include "coordinator/client/apply/lines.h"

namespace trimus::cli::apply {
namespace {

// Every pair must be compared, so the work is bounded. A rename that is missed shows as a conflict.
constexpr std::uint64_t kMostBytesCompared = 64 * kMiB;
constexpr std::uint64_t kMostLinesCompared = 100'000'000;

using Changes = std::vector<const Change*>;

// Takes the pairs for which `key_of` agrees out of both lists.
template <class Key>
void pair_equal(Changes& gone, Changes& fresh, std::vector<Rename>& renames, const Key& key_of) {
  std::multimap<std::string, const Change**> by_key;
  for (const Change*& change : fresh) by_key.emplace(key_of(change->theirs, change->path), &change);
  for (const Change*& change : gone) {
    const std::string key = key_of(change->base, change->path);
    const auto found = by_key.lower_bound(key);
    if (key.empty() || found == by_key.end() || found->first != key) continue;
    renames.push_back({std::exchange(change, nullptr), std::exchange(*found->second, nullptr)});
    by_key.erase(found);
  }
  std::erase(gone, nullptr);
  std::erase(fresh, nullptr);
}

void pair_alike(const Changes& gone, const Changes& fresh, std::vector<Rename>& renames, Contents& contents) {
  if (gone.empty() || fresh.empty()) return;
  std::uint64_t bytes = 0;
  const auto lines_of = [&](const Changes& changes, Version Change::* side) {
    std::vector<std::pair<const Change*, Lines>> all;
    for (const Change* change : changes) {
      if (bytes + (change->*side).size > kMostBytesCompared) continue;
      bytes += (change->*side).size;
      if (const auto text = contents.text_of(change->*side)) all.emplace_back(change, Lines(*text));
    }
    return all;
  };
  const auto sources = lines_of(gone, &Change::base);
  const auto targets = lines_of(fresh, &Change::theirs);
  std::multimap<double, Rename, std::greater<>> candidates;
  std::uint64_t compared = 0;
  for (const auto& [from, old_lines] : sources) {
    std::pair<double, const Change*> best;
    for (const auto& [to, new_lines] : targets) {
      compared += 1 + old_lines.size() + new_lines.size();
      if (compared > kMostLinesCompared) break;
      if (const double likeness = old_lines.likeness_to(new_lines); likeness > best.first)
        best = {likeness, to};
    }
    if (best.first >= kRelated) candidates.emplace(best.first, Rename{from, best.second});
  }
  std::set<const Change*> taken;
  for (const auto& [likeness, rename] : candidates) {
    if (taken.insert(rename.to).second) renames.push_back(rename);
  }
}

}  // namespace

std::vector<Rename> find_renames(const std::vector<Change>& changes, LocalFiles& local, Contents& contents) {
  Changes gone;
  Changes fresh;
  for (const Change& change : changes) {
    const Version& ours = local.at(change.path).version;
    if (is_regular(change.base) && is_regular(ours) && !is_regular(change.theirs)) gone.push_back(&change);
    if (!change.base.has_content() && ours.kind == Kind::absent && is_regular(change.theirs))
      fresh.push_back(&change);
  }
  std::vector<Rename> renames;
  if (gone.empty()) return renames;
  pair_equal(gone, fresh, renames, [](const Version& version, const std::string& path) {
    return version.id.hex() + name_of(path);
  });
  // All empty files are equal, so only a name can relate two of them.
  pair_equal(gone, fresh, renames, [](const Version& version, const std::string&) {
    return version.size == 0 ? std::string() : version.id.hex();
  });
  pair_alike(gone, fresh, renames, contents);
  return renames;
}

}  // namespace trimus::cli::apply
