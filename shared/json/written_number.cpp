#include "shared/json/written_number.h"

#include <nlohmann/json.hpp>
#include <utility>

namespace trimus {
namespace {

// The bytes are the spelling, a space, and the ordinary number as JSON.
std::pair<std::string, std::string> halves_of(const Json& written) {
  const std::string bytes(written.get_binary().begin(), written.get_binary().end());
  const std::size_t space = bytes.rfind(' ');
  return {bytes.substr(0, space), bytes.substr(space + 1)};
}

}  // namespace

Json with_spelling(Json number, std::string_view spelling) {
  const std::string usual = number.dump();
  if (usual == spelling) return number;
  const std::string bytes = std::string(spelling) + ' ' + usual;
  return Json::binary(Json::binary_t::container_type(bytes.begin(), bytes.end()));
}

bool is_written_number(const Json& value) { return value.is_binary(); }

std::string spelling_of(const Json& written) { return halves_of(written).first; }

Json verbatim_json(std::string_view text) {
  return Json::binary(Json::binary_t::container_type(text.begin(), text.end()), /*subtype=*/0);
}

std::string json_text_of(const Json& written) {
  if (const auto& bytes = written.get_binary(); bytes.has_subtype()) return {bytes.begin(), bytes.end()};
  const auto [spelling, usual] = halves_of(written);
  return !place_of_fault(spelling) ? spelling : usual;
}

Json plain_number(const Json& value) {
  return is_written_number(value) ? parse_leniently(halves_of(value).second) : value;
}

}  // namespace trimus
