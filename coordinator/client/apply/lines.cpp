#include "coordinator/client/apply/lines.h"

#include <algorithm>

namespace trimus::cli::apply {
namespace {

std::size_t hash_of_line(std::string_view line) { return std::hash<std::string_view>()(line); }

}  // namespace

Lines::Lines(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    ++counts_[hash_of_line(line)];
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
}

std::int64_t Lines::count_of(std::size_t line) const {
  const auto found = counts_.find(line);
  return found == counts_.end() ? 0 : found->second;
}

double Lines::likeness_to(const Lines& other) const {
  const std::size_t blank = hash_of_line("");
  std::int64_t shared = 0;
  std::int64_t own = 0;
  std::int64_t others = 0;
  for (const auto& [line, count] : counts_) {
    if (line == blank) continue;
    own += count;
    shared += std::min(count, other.count_of(line));
  }
  for (const auto& [line, count] : other.counts_) others += line == blank ? 0 : count;
  return shared == 0 ? 0 : static_cast<double>(shared) / static_cast<double>(std::max(own, others));
}

}  // namespace trimus::cli::apply
