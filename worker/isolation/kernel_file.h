#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

// Files under /proc and /sys, which come and go with the things that they describe.
namespace trimus::worker {

// Empty if it cannot be read.
std::string read_kernel_file(const std::filesystem::path& file);

// The rest of the first line that begins with `start`, without surrounding spaces.
std::optional<std::string> line_after(std::string_view text, std::string_view start);

// Throws std::system_error.
void write_kernel_file(const std::filesystem::path& file, std::string_view value);

}  // namespace trimus::worker
