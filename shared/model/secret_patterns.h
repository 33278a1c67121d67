#pragma once

#include <bitset>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "shared/model/secret_spellings.h"

namespace trimus {

// Finds the spellings of secrets in any bytes, whichever of their characters are escaped, and wherever base64
// is broken into lines. A long spelling is looked for in pieces. That bounds what a stream holds back and the
// work for each byte, and catches most of a value that was printed cut short. Any thread may call it.
class SecretPatterns {
 public:
  // Shorter spellings would match all over ordinary output, so they are left out.
  static constexpr std::size_t kShortest = 4;

  struct Secret {
    std::string name;
    std::vector<Spelling> spellings;
  };

  struct Pattern {
    std::string bytes;
    std::size_t secret = 0;
  };

  struct Match {
    const Pattern* pattern = nullptr;
    std::size_t length = 0;  // In the text.
  };

  struct Matches {
    std::vector<Match> found;
    bool is_undecided = false;  // More text could give more.
  };

  explicit SecretPatterns(const std::vector<Secret>& secrets);

  bool empty() const { return plain_.sorted.empty() && base64_.sorted.empty(); }
  // The first place from `from` on where a pattern may start, or the text's size.
  std::size_t next_candidate(std::string_view text, std::size_t from) const;
  Matches at_start_of(std::string_view text) const;
  const std::string& name_of(const Pattern& pattern) const { return names_[pattern.secret]; }

 private:
  struct Table {
    std::vector<Pattern> sorted;
    bool skips_spaces = false;
    bool may_start_escaped = false;
  };
  class Walk;

  static constexpr unsigned kHashBits = 18;
  static std::size_t hash_of_start(const char* bytes);
  bool may_start(std::string_view text) const;
  void add(Table& table, std::string_view spelling);
  void index(Table& table);

  std::vector<std::string> names_;
  Table plain_;
  Table base64_{.skips_spaces = true};
  // Two sieves: the first two bytes of whatever may match, and the first four where none of them is escaped.
  std::bitset<std::size_t{1} << 16U> pairs_;
  std::bitset<std::size_t{1} << kHashBits> starts_;
};

}  // namespace trimus
