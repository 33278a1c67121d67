#pragma once

#include <string_view>

namespace trimus {

std::string_view version();

}  // namespace trimus
