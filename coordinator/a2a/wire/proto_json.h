#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/json/field.h"

// ProtoJSON's rules for one field. Keys are given in camelCase. The readers throw InvalidInput.
namespace trimus::a2a::proto {

// Under either spelling. A null counts as absent.
std::optional<Field> find(const Field& object, std::string_view key);

// These give the default for what is absent.
std::string text(const Field& object, std::string_view key);
bool flag(const Field& object, std::string_view key);
Json metadata(const Field& object);

template <class Read>
auto list(const Field& object, std::string_view key, Read read) {
  std::vector<decltype(read(object))> values;
  if (const auto field = find(object, key)) {
    for (const Field& item : field->items()) values.push_back(read(item));
  }
  return values;
}

// Refuses an empty one, which protobuf cannot tell from none.
std::string required_text(const Field& object, std::string_view key);
// Base64 in either alphabet, padded or not.
std::string bytes(const Field& field);

// Leaves out a default value.
void put(Json& object, const char* key, Json value);

}  // namespace trimus::a2a::proto
