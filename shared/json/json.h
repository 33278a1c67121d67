#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

// Headers include this one. A source file that builds or holds a Json includes <nlohmann/json.hpp> too.
namespace trimus {

using Json = nlohmann::json;

// Throws InvalidInput for bad syntax, a repeated key, or nesting deeper than 64.
Json parse_json(std::string_view text);

// For text that is not ours to refuse. It takes any depth and a repeated key, and gives a value that
// is_discarded() for bad syntax.
Json parse_leniently(std::string_view text, bool has_comments = false);
// Where the syntax goes wrong, counted in bytes from 1. Nothing if it is right, and 0 for too large a number.
std::optional<std::size_t> place_of_fault(std::string_view text);

// Keys come out sorted, so equal values give equal text. Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& json);
std::string to_pretty_text(const Json& json);

Json null_if_empty(const std::string& text);

}  // namespace trimus
