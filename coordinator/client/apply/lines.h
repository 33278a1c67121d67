#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

namespace trimus::cli::apply {

// How often a text has each line, in whatever order. That is enough to tell which texts are related.
class Lines {
 public:
  explicit Lines(std::string_view text);

  // The share of the longer text's lines that both have. Blank ones do not count.
  double likeness_to(const Lines& other) const;
  std::size_t size() const { return counts_.size(); }

 private:
  std::int64_t count_of(std::size_t line) const;

  std::unordered_map<std::size_t, std::int64_t> counts_;  // By the line's hash.
};

// From here up, one text counts as an edit of another. It is git's threshold for a rename.
inline constexpr double kRelated = 0.5;

}  // namespace trimus::cli::apply
