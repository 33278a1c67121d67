#pragma once

#include <algorithm>
#include <bit>
#include <string_view>

namespace trimus::coordinator {

// How many bytes at the end of UTF-8 text are only the start of a character.
inline std::size_t unfinished_tail(std::string_view text) {
  for (std::size_t length = 1; length <= std::min<std::size_t>(3, text.size()); ++length) {
    const auto ones =
        static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(text[text.size() - length])));
    if (ones != 1) return ones > length && ones <= 4 ? length : 0;
  }
  return 0;
}

}  // namespace trimus::coordinator
