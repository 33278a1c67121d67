#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "shared/json/json.h"

// Files that people write. Errors are InvalidInput.
namespace trimus {

// The text of a UTF-8 file, with LF line ends and no BOM. Any other encoding is refused.
std::string normalise_text(std::string_view bytes);

// A `name` that ends in .json or .toml gives the format. Other input, such as a pipe, is JSON if it starts
// with a brace, which TOML never does, and otherwise TOML. An error names the line.
Json parse_document(std::string_view bytes, const std::filesystem::path& name = {});

// An error starts with the file's name.
Json load_document(const std::filesystem::path& file);

// A TOML string literal, quotes included.
std::string toml_string(std::string_view text);

}  // namespace trimus
