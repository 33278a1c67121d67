#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus::fuzz {

inline void require(bool holds, const char* invariant) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + invariant);
}

// What `parse` returns, or nothing if it refuses the input as a parser should.
template <class Parse>
auto accepted(Parse&& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const InvalidInput& error) {
    const std::string_view message = error.what();
    require(!message.empty() && printable(message) == message, "a refusal is one printable line");
    return std::nullopt;
  }
}

using Pieces = std::vector<std::string_view>;

// The bytes as a network might deliver them. The cuts follow from the content, so a fault can be replayed.
inline Pieces cut_up(std::string_view bytes) {
  std::size_t state = std::hash<std::string_view>()(bytes);
  const std::size_t longest = std::size_t{1} << (state % 7);
  Pieces pieces;
  while (!bytes.empty()) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    // The first byte comes alone, since parsers decide much by how a stream starts.
    pieces.push_back(bytes.substr(0, pieces.empty() ? 1 : 1 + (state >> 33U) % longest));
    bytes.remove_prefix(pieces.back().size());
  }
  return pieces;
}

}  // namespace trimus::fuzz
