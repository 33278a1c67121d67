#pragma once

#include <cstddef>
#include <string_view>

#include "shared/json/json.h"

namespace trimus {

// Throws InvalidInput past 64.
void require_file_depth(std::size_t depth);

// A TOML text as JSON. Numbers keep their spelling, and a date or time becomes a string as it was written.
// Throws InvalidInput for bad syntax or too great a depth.
Json toml_values(std::string_view text);

}  // namespace trimus
