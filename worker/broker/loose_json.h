#pragma once

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "shared/json/json.h"

// For JSON of any shape: what is absent, or of another type, reads as empty. It comes from
// parse_leniently: a reply repeats parts of its request, so a run could push it past the limits of parse_json
// and go unmetered.
namespace trimus::worker {

// No request or reply is so large, and sums of such counts cannot overflow.
inline constexpr std::uint64_t kLargestCount = 1'000'000'000;

inline const Json& member(const Json& object, const char* key) {
  static const Json absent;
  return object.contains(key) ? object.at(key) : absent;
}

inline std::string text_of(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

inline std::uint64_t count_of(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return value.is_number_unsigned() ? std::min(value.get<std::uint64_t>(), kLargestCount) : 0;
}

}  // namespace trimus::worker
