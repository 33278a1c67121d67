#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/archive/archive.h"

// The rules that packing and unpacking share.
namespace trimus::archive {

using Components = std::vector<std::string>;

// Why no archive may hold this path, if that is so.
std::optional<std::string_view> objection_to(std::string_view path);

// The part of that which also holds for an image's layer.
std::optional<std::string_view> objection_to_names(std::string_view path);

// Without `.` and empty ones, so the root has none.
Components components_of(std::string_view path);

// Adds one entry, or throws TooLarge.
void count_entry(Totals& totals, std::uint64_t bytes, const Limits& limits);

}  // namespace trimus::archive
