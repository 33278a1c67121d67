#pragma once

#include <cstddef>
#include <string_view>

namespace trimus {

// Once parsed, the three bytes of `{},` take a hundred, so a limit on bytes alone would not bound memory.
inline constexpr std::size_t kMaxValues = 1'000'000;

// What parsing a text would build, judged by its punctuation, in one pass and with no allocation. Bad syntax
// is the parser's to report.
struct Outline {
  std::size_t values = 0;
  std::size_t depth = 0;
  std::size_t content_bytes = 0;  // Each escape counts as one, and space between tokens as none.

  static Outline of_json(std::string_view text);
  // Has no `content_bytes`. Its depth is that of the deepest dotted key or nest of brackets.
  static Outline of_toml(std::string_view text);
};

}  // namespace trimus
