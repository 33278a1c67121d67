#include "shared/json/outline.h"

#include <algorithm>

namespace trimus {
namespace {

// The index of the last byte of the TOML string that opens at `start`.
std::size_t end_of_toml_string(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const std::string_view triple = quote == '"' ? R"(""")" : "'''";
  const bool is_multiline = text.substr(start).starts_with(triple);
  for (std::size_t i = start + (is_multiline ? triple.size() : 1); i < text.size(); ++i) {
    if (text[i] == '\\' && quote == '"') {
      ++i;
    } else if (!is_multiline && text[i] == quote) {
      return i;
    } else if (is_multiline && text.substr(i).starts_with(triple)) {
      // The content may end in quotes of its own.
      return std::min(text.find_first_not_of(quote, i), text.size()) - 1;
    }
  }
  return text.size();
}

}  // namespace

Outline Outline::of_json(std::string_view text) {
  Outline outline;
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char byte = text[i];
    if (in_string) {
      if (byte == '\\') i += text.substr(i + 1).starts_with('u') ? 5U : 1U;
      in_string = byte != '"';
    } else if (byte == '"') {
      in_string = true;
    } else if (byte == ',') {
      ++outline.values;
    } else if (byte == '[' || byte == '{') {
      ++outline.values;
      outline.depth = std::max(outline.depth, ++depth);
    } else if (byte == ']' || byte == '}') {
      if (depth > 0) --depth;
    } else if (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t') {
      continue;
    }
    ++outline.content_bytes;
  }
  return outline;
}

Outline Outline::of_toml(std::string_view text) {
  Outline outline;
  std::size_t brackets = 0;
  std::size_t dots = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char byte = text[i];
    if (byte == '#') {
      i = std::min(text.find('\n', i), text.size()) - 1;
    } else if (byte == '"' || byte == '\'') {
      i = end_of_toml_string(text, i);
    } else if (byte == '.') {
      ++outline.values;
      ++dots;
    } else if (byte == '[' || byte == '{') {
      ++outline.values;
      ++brackets;
    } else if (byte == ']' || byte == '}') {
      if (brackets > 0) --brackets;
    } else if (byte == ',' || byte == '=' || byte == '\n') {
      if (byte != '\n') ++outline.values;
      dots = 0;
    }
    outline.depth = std::max({outline.depth, brackets, dots});
  }
  return outline;
}

}  // namespace trimus
