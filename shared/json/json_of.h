#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <ranges>
#include <type_traits>

#include "shared/json/json.h"
#include "shared/time/clock.h"

// How Trimus's values are written as JSON. Only sources include this, since the library is slow to compile.
namespace trimus {

template <std::ranges::range Range, class View>
Json json_array(Range&& items, View&& view) {
  Json array = Json::array();
  for (auto&& item : items) array.push_back(std::invoke(view, item));
  return array;
}

// An absent value is null, an id or an enum is its name, and a duration is a count of its own unit. A map is
// an object, and any other container an array.
template <class T>
Json json_of(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, Json> ||
                std::is_convertible_v<T, std::string_view>) {
    return value;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? json_of(*value) : Json();
  } else if constexpr (requires { value.to_json(); }) {
    return value.to_json();
  } else if constexpr (requires { value.str(); }) {
    return value.str();
  } else if constexpr (requires { to_string(value); }) {
    return to_string(value);
  } else if constexpr (std::is_same_v<T, Timestamp>) {
    return format_timestamp(value);
  } else if constexpr (requires { typename T::period; }) {
    return value.count();
  } else if constexpr (requires { typename T::mapped_type; }) {
    Json object = Json::object();
    for (const auto& [key, item] : value) object[json_of(key).template get<std::string>()] = json_of(item);
    return object;
  } else {
    return json_array(value, [](const auto& item) { return json_of(item); });
  }
}

}  // namespace trimus
