#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

namespace trimus {

// A DNS name in lowercase ASCII with no final dot. Labels hold letters, digits, `-` and `_`, and the last is
// not a number, so it is never an address. Rules, DNS questions, SNI and Host headers all become this type
// before anything compares them. The parsers throw InvalidInput.
class Hostname {
 public:
  // For text on the wire: any case, and one final dot.
  static Hostname parse(std::string_view text);
  // For a DNS question, in which a label can hold any byte, a dot included.
  static Hostname from_labels(const std::vector<std::string>& labels);
  // For what a person typed: stray spaces are dropped, and an international name becomes Punycode.
  static Hostname parse_typed(std::string_view text);

  const std::string& str() const { return text_; }
  auto operator<=>(const Hostname&) const = default;

 private:
  explicit Hostname(std::string text) : text_(std::move(text)) {}
  std::string text_;
};

}  // namespace trimus
