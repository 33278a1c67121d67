#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

// Headers include this one. A source file that builds or holds a Json includes <nlohmann/json.hpp> too.
namespace trimus {

using Json = nlohmann::json;

// Throws InvalidInput for bad syntax, a repeated key, or nesting deeper than 64.
Json parse_json(std::string_view text);

// Keys come out sorted, so equal values give equal text. Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& json);
std::string to_pretty_text(const Json& json);

Json null_if_empty(const std::string& text);

}  // namespace trimus
