#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus {

// The words for an enum's values, written once for both directions.
template <class Enum, std::size_t Count>
struct EnumNames {
  std::string_view kind;  // For messages: "adapter".
  std::array<std::pair<Enum, std::string_view>, Count> names;

  std::string_view name_of(Enum value) const {
    for (const auto& [candidate, name] : names) {
      if (candidate == value) return name;
    }
    throw std::out_of_range("a value has no name");
  }

  // Ignores case and surrounding spaces.
  std::optional<Enum> find(std::string_view text) const {
    const std::string word = to_lower(trim(text));
    for (const auto& [value, name] : names) {
      if (name == word) return value;
    }
    return std::nullopt;
  }

  Enum parse(std::string_view text) const {
    if (const auto value = find(text)) return *value;
    std::vector<std::string> known;
    known.reserve(Count);
    for (const auto& entry : names) known.emplace_back(entry.second);
    throw InvalidInput("unknown " + std::string(kind) + " " + quote(text) + "; " +
                       suggest(trim(text), known));
  }
};

}  // namespace trimus
