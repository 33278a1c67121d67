#include "shared/json/toml_values.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "shared/base/invalid_input.h"
#include "shared/json/written_number.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus {
namespace {

constexpr std::size_t kMaxFileDepth = 64;

// How each number, date and time was written, by where it begins. The library keeps only that place.
using Spellings = std::map<toml::source_position, std::string_view>;

void find_places(const toml::node& node, std::size_t depth, Spellings& spellings) {
  require_file_depth(depth);
  if (const auto* table = node.as_table()) {
    for (const auto& [key, value] : *table) find_places(value, depth + 1, spellings);
  } else if (const auto* array = node.as_array()) {
    for (const toml::node& item : *array) find_places(item, depth + 1, spellings);
  } else if (!node.is_string() && !node.is_boolean()) {
    spellings.try_emplace(node.source().begin);
  }
}

// In one pass, since a line may hold very many. Places count characters from 1, after any byte order mark.
void read_spellings(std::string_view text, Spellings& spellings) {
  text = without_bom(text);
  toml::source_position here{1, 1};
  for (auto& [place, spelling] : spellings) {
    while (here < place && !text.empty()) {
      here = text.front() == '\n' ? toml::source_position{here.line + 1, 1}
                                  : toml::source_position{here.line, here.column + 1};
      text.remove_prefix(first_character(text).length);
    }
    spelling = trim(text.substr(0, text.find_first_of(",]}#\n")));
  }
}

toml::table parse_toml(std::string_view text) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const toml::source_position place = error.source().begin;
    throw InvalidInput(fmt::format("not valid TOML at line {}, column {}: {}", place.line, place.column,
                                   printable(error.description())));
  }
}

Json from_toml(const toml::node& node, const Spellings& spellings) {
  if (const auto* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, value] : *table) object[std::string(key.str())] = from_toml(value, spellings);
    return object;
  }
  if (const auto* array = node.as_array()) {
    Json items = Json::array();
    for (const toml::node& item : *array) items.push_back(from_toml(item, spellings));
    return items;
  }
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* flag = node.as_boolean()) return flag->get();
  const std::string_view spelling = spellings.at(node.source().begin);
  if (const auto* integer = node.as_integer()) return with_spelling(integer->get(), spelling);
  // JSON would turn `inf` and `nan` into null, which stands for the default.
  if (const auto* number = node.as_floating_point(); number != nullptr && std::isfinite(number->get()))
    return with_spelling(number->get(), spelling);
  return std::string(spelling);
}

}  // namespace

void require_file_depth(std::size_t depth) {
  if (depth > kMaxFileDepth) throw InvalidInput("the file is nested deeper than the depth limit of 64");
}

Json toml_values(std::string_view text) {
  const toml::table root = parse_toml(text);
  Spellings spellings;
  find_places(root, 0, spellings);
  read_spellings(text, spellings);
  return from_toml(root, spellings);
}

}  // namespace trimus
