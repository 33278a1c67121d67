#include "shared/json/document.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/base/invalid_input.h"
#include "shared/json/outline.h"
#include "shared/json/toml_values.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus {

std::string normalise_text(std::string_view bytes) {
  // No text file holds a NUL, and UTF-16 with no BOM is full of them.
  const std::string_view valid = utf8_prefix(bytes.substr(0, bytes.find('\0')));
  std::string text;
  text.reserve(bytes.size());
  char previous = 0;
  for (const char c : without_bom(valid)) {
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
    previous = c;
  }
  if (valid.size() < bytes.size()) {
    throw InvalidInput(
        fmt::format("line {} is not UTF-8 text; save it as UTF-8", std::ranges::count(text, '\n') + 1));
  }
  return text;
}

Json parse_document(std::string_view bytes, const std::filesystem::path& name) {
  const std::string text = normalise_text(bytes);
  const std::string extension = to_lower(name.extension().native());
  const bool is_json = extension == ".json" || (extension != ".toml" && trim(text).starts_with('{'));
  // The TOML library recurses once for each part of a dotted key, however many there are.
  const Outline outline = is_json ? Outline::of_json(text) : Outline::of_toml(text);
  require_file_depth(outline.depth);
  if (outline.values > kMaxValues)
    throw InvalidInput(fmt::format("the file is over the limit of {} values", kMaxValues));
  Json document = is_json ? parse_json(text) : toml_values(text);
  if (!document.is_object()) throw InvalidInput("the file must hold one JSON object, in braces");
  return document;
}

Json load_document(const std::filesystem::path& file) {
  try {
    return parse_document(read_file(file), file);
  } catch (const InvalidInput& error) {
    throw InvalidInput(printable(file.native()) + ": " + error.what());
  } catch (const std::system_error& error) {
    throw InvalidInput(printable(file.native()) + ": " + error.code().message());
  }
}

std::string toml_string(std::string_view text) {
  // Every JSON escape is a TOML escape too, but TOML also forbids a bare DEL.
  return join(split(to_text(std::string(text)), '\x7F'), "\\u007f");
}

}  // namespace trimus
