#pragma once

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "shared/json/json.h"

// For JSON of any shape: what is absent, or of another type, reads as empty.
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
