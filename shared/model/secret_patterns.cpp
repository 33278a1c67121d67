#include "shared/model/secret_patterns.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <set>
#include <span>

#include "shared/model/secret_escapes.h"
#include "shared/text/utf8.h"

namespace trimus {
namespace {

constexpr std::size_t kPieceBytes = 64;
// Between two lines of base64: their ending, and the indentation of the second.
constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::size_t kWidestGap = 64;

using ByteSet = std::array<bool, 256>;

constexpr ByteSet byte_set(std::string_view bytes) {
  ByteSet set{};
  for (const char c : bytes) set[static_cast<unsigned char>(c)] = true;
  return set;
}

bool starts_escape(char c) {
  static constexpr ByteSet kSet = byte_set(kEscapeStarts);
  return kSet[static_cast<unsigned char>(c)];
}

bool is_gap(char c) {
  static constexpr ByteSet kSet = byte_set(kSpaces);
  return kSet[static_cast<unsigned char>(c)];
}

std::size_t pair_of(char first, char second) {
  return static_cast<unsigned char>(first) | (std::size_t{static_cast<unsigned char>(second)} << 8U);
}

// An escape stands for a whole character, so a piece must not start or end within one.
std::size_t start_of_character(std::string_view text, std::size_t at) {
  return whole_characters(text, at).size();
}

}  // namespace

// Reads a text from its start in every way that its escapes allow, for as long as some pattern agrees.
class SecretPatterns::Walk {
 public:
  Walk(const Table& table, std::string_view text, Matches& matches)
      : table_(table), text_(text), matches_(matches) {}

  void run() {
    follow({.last = table_.sorted.size()});
    while (!pending_.empty()) {
      const Place place = pending_.back();
      pending_.pop_back();
      follow(place);
    }
  }

 private:
  // The patterns from `first` up to `last` start with the `depth` bytes that have been read, and go on.
  struct Place {
    std::size_t first = 0;
    std::size_t last = 0;
    std::size_t depth = 0;
    std::size_t at = 0;   // In the text.
    std::size_t gap = 0;  // Spaces skipped since the last of those bytes.

    auto operator<=>(const Place&) const = default;
  };

  std::span<const Pattern> patterns_at(const Place& place) const {
    return std::span(table_.sorted).subspan(place.first, place.last - place.first);
  }

  // Takes the text literally, and leaves the other readings for later.
  void follow(Place place) {
    while (place.at < text_.size()) {
      const char byte = text_[place.at];
      if (starts_escape(byte) && expects_escape(place)) branch(place);
      ++place.at;
      if (!take(place, byte)) return;
    }
    matches_.is_undecided = true;
  }

  bool expects_escape(const Place& place) const {
    if (place.depth == 0) return table_.may_start_escaped;
    return table_.skips_spaces || std::ranges::any_of(patterns_at(place), [&](const Pattern& pattern) {
             return may_be_escaped(pattern.bytes[place.depth]);
           });
  }

  void branch(const Place& from) {
    const Escapes escapes = escapes_at_start_of(text_.substr(from.at));
    matches_.is_undecided |= escapes.is_cut_short;
    for (const Escapes::Reading& reading : escapes.readings) {
      Place place = from;
      place.at += reading.length;
      const bool goes_on = std::ranges::all_of(reading.bytes, [&](char byte) { return take(place, byte); });
      // Runs of backslashes lead to one place in many ways.
      if (goes_on && seen_.insert(place).second) pending_.push_back(place);
    }
  }

  // False if no pattern goes on after this byte.
  bool take(Place& place, char byte) {
    if (table_.skips_spaces && is_gap(byte)) return place.depth > 0 && ++place.gap <= kWidestGap;
    const std::span<const Pattern> patterns = patterns_at(place);
    const auto agreeing = std::ranges::equal_range(
        patterns, static_cast<unsigned char>(byte), {},
        [&](const Pattern& pattern) { return static_cast<unsigned char>(pattern.bytes[place.depth]); });
    if (agreeing.empty()) return false;
    place.first += static_cast<std::size_t>(agreeing.begin() - patterns.begin());
    place.last = place.first + agreeing.size();
    place.gap = 0;
    if (agreeing.front().bytes.size() == ++place.depth) {
      matches_.found.push_back({&agreeing.front(), place.at});
      ++place.first;
    }
    return place.first < place.last;
  }

  const Table& table_;
  std::string_view text_;
  Matches& matches_;
  std::vector<Place> pending_;
  std::set<Place> seen_;
};

SecretPatterns::SecretPatterns(const std::vector<Secret>& secrets) {
  for (const Secret& secret : secrets) {
    for (const Spelling& spelling : secret.spellings)
      add(spelling.is_base64 ? base64_ : plain_, spelling.text);
    names_.push_back(secret.name);
  }
  index(plain_);
  index(base64_);
}

void SecretPatterns::add(Table& table, std::string_view spelling) {
  if (spelling.size() < kShortest) return;
  // Pieces overlap, which joins their matches under one mark.
  const std::size_t last =
      start_of_character(spelling, spelling.size() - std::min(spelling.size(), kPieceBytes));
  for (std::size_t at = 0; at < last;) {
    const std::size_t end = start_of_character(spelling, at + kPieceBytes);
    table.sorted.push_back({std::string(spelling.substr(at, end - at)), names_.size()});
    at = start_of_character(spelling, end - kShortest);
  }
  table.sorted.push_back({std::string(spelling.substr(last)), names_.size()});
}

void SecretPatterns::index(Table& table) {
  std::ranges::stable_sort(table.sorted, {}, &Pattern::bytes);
  const auto repeats = std::ranges::unique(table.sorted, {}, &Pattern::bytes);
  table.sorted.erase(repeats.begin(), repeats.end());

  for (const Pattern& pattern : table.sorted) {
    const char first = pattern.bytes[0];
    starts_.set(hash_of_start(pattern.bytes.data()));
    pairs_.set(pair_of(first, pattern.bytes[1]));
    if (table.skips_spaces || may_be_escaped(pattern.bytes[1])) {
      for (const char second : kEscapeStarts) pairs_.set(pair_of(first, second));
    }
    if (table.skips_spaces) {
      for (const char second : kSpaces) pairs_.set(pair_of(first, second));
    }
    table.may_start_escaped |= may_be_escaped(first);
  }
  if (!table.may_start_escaped) return;
  for (const char first : kEscapeStarts) {
    for (int second = 0; second < 256; ++second) pairs_.set(pair_of(first, static_cast<char>(second)));
  }
}

std::size_t SecretPatterns::hash_of_start(const char* bytes) {
  std::uint32_t word = 0;
  static_assert(sizeof word == kShortest);
  std::memcpy(&word, bytes, sizeof word);
  return (word * 0x9E3779B1U) >> (32 - kHashBits);
}

// Most words end in a character with which some piece of base64 begins, so it pays to look past the spaces.
bool SecretPatterns::may_start(std::string_view text) const {
  if (starts_[hash_of_start(&text.front())]) return true;
  std::array<char, kShortest> start{};
  std::size_t size = 0;
  for (const char c : text.substr(0, kWidestGap)) {
    if (starts_escape(c)) return true;
    if (!is_gap(c)) start[size++] = c;
    if (size == kShortest) return starts_[hash_of_start(start.data())];
  }
  return true;
}

std::size_t SecretPatterns::next_candidate(std::string_view text, std::size_t from) const {
  for (; from + kShortest <= text.size(); ++from) {
    const char* start = text.data() + from;
    if (pairs_[pair_of(start[0], start[1])] && may_start(text.substr(from))) break;
  }
  return from;
}

SecretPatterns::Matches SecretPatterns::at_start_of(std::string_view text) const {
  Matches matches;
  for (const Table* table : {&plain_, &base64_}) Walk(*table, text, matches).run();
  return matches;
}

}  // namespace trimus
