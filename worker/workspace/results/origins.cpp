#include "worker/workspace/results/origins.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "shared/text/units.h"

namespace trimus::worker {
namespace {

// These bound the memory and the time, however many files are alike.
constexpr std::uint64_t kAllSamples = 16 * kMiB;
constexpr std::uint64_t kSmallestSample = 32;
constexpr std::uint64_t kLargestSample = 256 * kKiB;
constexpr std::size_t kMostHoldersTried = 32;
constexpr std::size_t kMostCandidates = 8;
constexpr std::size_t kLongestChunk = 64;

std::string stem_of(const layer::Entry& file) {
  const std::string name = name_of(file.path);
  return name.substr(0, name.find('.', 1));
}

class OriginSearch {
 public:
  OriginSearch(const FileList& gone, const FileList& made, Likeness least)
      : gone_(gone), made_(made), least_(least), has_left_(gone.files.size()), has_come_(made.files.size()) {}

  std::vector<Origin> run() {
    pair_equals(/*by_name=*/true);
    pair_equals(/*by_name=*/false);
    if (found_.size() < std::min(gone_.files.size(), made_.files.size())) pair_similar();
    return std::move(found_);
  }

 private:
  // All the lines of a file that are equal. A long line counts as several.
  struct Chunk {
    std::uint32_t hash = 0;
    std::uint32_t bytes = 0;
    std::uint32_t file = 0;
  };

  struct Candidate {
    Origin origin;
    double share = 0;
  };

  void pair(const Origin& origin) {
    if (has_left_[origin.gone] || has_come_[origin.made]) return;
    has_left_[origin.gone] = has_come_[origin.made] = true;
    found_.push_back(origin);
  }

  void pair_equals(bool by_name) {
    const auto key_of = [&](const layer::Entry& file) {
      return std::pair(file.version.id, by_name ? name_of(file.path) : "");
    };
    std::multimap<std::pair<layer::ObjectId, std::string>, std::size_t> unpaired;
    for (std::size_t gone = 0; gone < gone_.files.size(); ++gone) {
      if (!has_left_[gone]) unpaired.emplace(key_of(gone_.files[gone]), gone);
    }
    for (std::size_t made = 0; made < made_.files.size(); ++made) {
      const auto equal = unpaired.find(key_of(made_.files[made]));
      if (has_come_[made] || equal == unpaired.end()) continue;
      pair({equal->second, made, 100});
      unpaired.erase(equal);
    }
  }

  std::vector<Chunk> chunks_of(const FileList& list, std::size_t index) const {
    const std::hash<std::string_view> hash;
    const std::string sample = list.content.read_start(list.files[index], sample_size_);
    // The name makes a file a candidate, and settles a tie.
    std::unordered_map<std::size_t, std::size_t> bytes{{~hash(stem_of(list.files[index])), 1}};
    for (std::string_view rest = sample; !rest.empty();) {
      std::string_view chunk = rest.substr(0, kLongestChunk);
      chunk = chunk.substr(0, std::min(chunk.find('\n'), kLongestChunk) + 1);
      bytes[hash(chunk)] += chunk.size();
      rest.remove_prefix(chunk.size());
    }
    std::vector<Chunk> chunks;
    chunks.reserve(bytes.size());
    for (const auto& [key, count] : bytes) {
      chunks.push_back({static_cast<std::uint32_t>(key), static_cast<std::uint32_t>(count),
                        static_cast<std::uint32_t>(index)});
    }
    return chunks;
  }

  void pair_similar() {
    sample_size_ =
        std::clamp(kAllSamples / (gone_.files.size() - found_.size()), kSmallestSample, kLargestSample);
    std::vector<Chunk> index;
    for (std::size_t gone = 0; gone < gone_.files.size(); ++gone) {
      if (!has_left_[gone]) std::ranges::copy(chunks_of(gone_, gone), std::back_inserter(index));
    }
    std::ranges::stable_sort(index, {}, &Chunk::hash);
    std::vector<Candidate> candidates;
    for (std::size_t made = 0; made < made_.files.size(); ++made) {
      if (!has_come_[made]) std::ranges::copy(candidates_for(made, index), std::back_inserter(candidates));
    }
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::share);
    for (const Candidate& candidate : candidates) pair(candidate.origin);
  }

  // Where many are equally alike, each file starts at another of them, so that all find a partner.
  std::vector<Candidate> candidates_for(std::size_t made, const std::vector<Chunk>& index) const {
    std::map<std::size_t, std::uint64_t> shared;
    for (const Chunk& chunk : chunks_of(made_, made)) {
      const auto holders = std::ranges::equal_range(index, chunk.hash, {}, &Chunk::hash);
      for (std::size_t tried = 0; tried < std::min(holders.size(), kMostHoldersTried); ++tried) {
        const Chunk& held = holders[static_cast<std::ptrdiff_t>((made + tried) % holders.size())];
        shared[held.file] += std::min(chunk.bytes, held.bytes);
      }
    }
    std::vector<Candidate> candidates;
    for (const auto& [gone, bytes] : shared) {
      if (const auto candidate = weigh(gone, made, bytes)) candidates.push_back(*candidate);
    }
    const std::size_t count = gone_.files.size();
    std::ranges::sort(candidates, {}, [&](const Candidate& candidate) {
      return std::tuple(-candidate.share, (candidate.origin.gone + count - made % count) % count);
    });
    candidates.resize(std::min(candidates.size(), kMostCandidates));
    return candidates;
  }

  std::optional<Candidate> weigh(std::size_t gone, std::size_t made, std::uint64_t shared) const {
    const layer::Entry& before = gone_.files[gone];
    const layer::Entry& after = made_.files[made];
    const auto [smaller, larger] = std::minmax(before.version.size, after.version.size);
    const std::uint64_t compared = std::clamp<std::uint64_t>(larger, 1, sample_size_);
    const bool is_alike = least_ == Likeness::rename
                              ? 2 * shared > compared && 2 * smaller >= larger
                              : 100 * shared >= compared || 2 * shared > before.version.size ||
                                    stem_of(before) == stem_of(after);
    if (!is_alike) return std::nullopt;
    const double share = static_cast<double>(shared) / static_cast<double>(compared);
    return Candidate{{gone, made, std::min(99U, static_cast<unsigned>(100 * share))}, share};
  }

  const FileList& gone_;
  const FileList& made_;
  const Likeness least_;
  std::vector<bool> has_left_;
  std::vector<bool> has_come_;
  std::uint64_t sample_size_ = 0;
  std::vector<Origin> found_;
};

}  // namespace

std::vector<Origin> find_origins(const FileList& gone, const FileList& made, Likeness least) {
  if (gone.files.empty() || made.files.empty()) return {};
  return OriginSearch(gone, made, least).run();
}

}  // namespace trimus::worker
