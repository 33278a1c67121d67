#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "shared/text/strings.h"

namespace trimus::worker {

// The patterns are those of matches_glob.
template <class Patterns = std::initializer_list<std::string_view>>
bool is_one_of(std::string_view word, const Patterns& patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) { return matches_glob(pattern, word); });
}

}  // namespace trimus::worker
