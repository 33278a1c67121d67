#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace trimus {

// The text itself if it fits. Otherwise the whole UTF-8 characters of its first `max_bytes`, and "...".
std::string shortened(std::string_view text, std::size_t max_bytes);

}  // namespace trimus
