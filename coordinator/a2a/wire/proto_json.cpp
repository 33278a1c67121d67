#include "coordinator/a2a/wire/proto_json.h"

#include <algorithm>

#include "shared/text/encoding.h"

namespace trimus::a2a::proto {
namespace {

std::string snake_case(std::string_view key) {
  std::string name;
  for (const char letter : key) {
    const bool is_upper = letter >= 'A' && letter <= 'Z';
    if (is_upper) name += '_';
    name += is_upper ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return name;
}

}  // namespace

std::optional<Field> find(const Field& object, std::string_view key) {
  if (auto field = object.find(key)) return field;
  return object.find(snake_case(key));
}

std::string text(const Field& object, std::string_view key) {
  const auto field = find(object, key);
  return field ? field->text() : std::string();
}

bool flag(const Field& object, std::string_view key) {
  const auto field = find(object, key);
  return field && field->boolean();
}

Json metadata(const Field& object) {
  const auto field = object.find("metadata");
  if (!field) return nullptr;
  if (!field->json().is_object()) field->fail("expected an object");
  return field->json();
}

std::string required_text(const Field& object, std::string_view key) {
  const auto found = find(object, key);
  const Field field = found ? *found : object.at(key);
  std::string value = field.text();
  if (value.empty()) field.fail("must not be empty");
  return value;
}

std::string bytes(const Field& field) {
  std::string encoded = field.text();
  std::ranges::replace(encoded, '-', '+');
  std::ranges::replace(encoded, '_', '/');
  encoded.append((4 - encoded.size() % 4) % 4, '=');
  return field.blamed([&] { return from_base64(encoded); });
}

void put(Json& object, const char* key, Json value) {
  const bool is_default =
      value.is_string() ? value.get_ref<const std::string&>().empty() : value.empty() || value == false;
  if (!is_default) object[key] = std::move(value);
}

}  // namespace trimus::a2a::proto
