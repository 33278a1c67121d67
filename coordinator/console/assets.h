#pragma once

#include <span>
#include <string_view>

namespace trimus::coordinator {

// A file of assets/, which embed_assets.cmake has put in the program.
struct Asset {
  std::string_view path;
  std::string_view content_type;
  std::string_view digest;
  std::string_view content;
};

std::span<const Asset> embedded_assets();

}  // namespace trimus::coordinator
