#include "shared/json/field.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "shared/json/written_number.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"

namespace trimus {
namespace {

std::string kind_of(const Json& value) {
  if (value.is_null()) return "null";
  if (is_written_number(value)) return "a number";
  return (value.is_structured() ? "an " : "a ") + std::string(value.type_name());
}

// Where a quantity is wanted, 1_000 and 1e3 count for their value.
std::string quantity_text(const Field& field) {
  return is_written_number(field.json()) ? to_text(plain_number(field.json())) : field.scalar_text();
}

// Editors and generators write 10.0 for 10.
std::string integer_text(const Field& field) {
  std::string text = quantity_text(field);
  if (!field.json().is_string() && text.ends_with(".0")) text.resize(text.size() - 2);
  return text;
}

}  // namespace

void Field::fail(std::string_view complaint) const {
  throw InvalidInput(path_.empty() ? std::string(complaint) : fmt::format("{}: {}", path_, complaint));
}

const Json& Field::object() const {
  if (!value_->is_object()) fail("expected an object, not " + kind_of(*value_));
  return *value_;
}

std::string Field::path_of(std::string_view key) const {
  return (path_.empty() ? "" : path_ + ".") + printable(key.substr(0, 120));
}

std::optional<Field> Field::find(std::string_view key) const {
  const auto found = object().find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return Field(*found, path_of(key));
}

Field Field::at(std::string_view key) const {
  if (auto found = find(key)) return *std::move(found);
  throw InvalidInput(path_of(key) + ": this field is required");
}

Field Field::section(std::string_view key) const {
  static const Json empty = Json::object();
  Field found = find(key).value_or(Field(empty, path_of(key)));
  found.object();
  return found;
}

void Field::allow_only(const std::vector<std::string_view>& keys) const {
  for (auto entry = object().begin(); entry != value_->end(); ++entry) {
    if (std::ranges::find(keys, entry.key()) != keys.end()) continue;
    throw InvalidInput(path_of(entry.key()) + ": unknown key; " +
                       suggest(entry.key(), {keys.begin(), keys.end()}));
  }
}

std::vector<std::pair<std::string, Field>> Field::entries() const {
  std::vector<std::pair<std::string, Field>> result;
  for (auto entry = object().begin(); entry != value_->end(); ++entry) {
    result.emplace_back(entry.key(), Field(entry.value(), path_of(entry.key())));
  }
  return result;
}

std::vector<Field> Field::items() const {
  if (!value_->is_array()) fail("expected an array, not " + kind_of(*value_));
  std::vector<Field> result;
  for (const Json& item : *value_) result.emplace_back(item, fmt::format("{}[{}]", path_, result.size()));
  return result;
}

std::string Field::text() const {
  if (!value_->is_string()) fail("expected a string, not " + kind_of(*value_));
  return value_->get<std::string>();
}

std::string Field::scalar_text() const {
  if (value_->is_string()) return text();
  if (value_->is_structured() || value_->is_null()) fail("expected a single value, not " + kind_of(*value_));
  return is_written_number(*value_) ? spelling_of(*value_) : to_text(*value_);
}

std::string Field::c_string() const {
  std::string value = scalar_text();
  if (value.find('\0') != std::string::npos) fail("holds a NUL character; send such data in `prompt`");
  return value;
}

std::vector<std::string> Field::words() const {
  if (value_->is_string()) return split_list(text());
  std::vector<std::string> result;
  for (const Field& item : items()) result.emplace_back(trim(item.text()));
  return result;
}

bool Field::boolean() const {
  const std::string raw = quantity_text(*this);
  return blamed([&] { return parse_boolean(raw); });
}

std::int64_t Field::integer(std::int64_t min, std::int64_t max) const {
  const std::string raw = integer_text(*this);
  return blamed([&] { return parse_integer(raw, min, max); });
}

std::uint64_t Field::count() const {
  // Half the range, so that adding two cannot overflow a signed column.
  return static_cast<std::uint64_t>(integer(0, std::numeric_limits<std::int64_t>::max() / 2));
}

double Field::number(double min, double max) const {
  const std::string raw = quantity_text(*this);
  const double value = blamed([&] { return parse_number(raw); });
  if (value < min || value > max) fail(fmt::format("{} is not from {} to {}", value, min, max));
  return value;
}

std::uint64_t Field::size() const {
  const std::string raw = quantity_text(*this);
  return blamed([&] { return parse_size(raw); });
}

std::chrono::seconds Field::duration() const {
  const std::string raw = quantity_text(*this);
  return blamed([&] { return parse_duration(raw); });
}

Timestamp Field::timestamp() const { return parsed(parse_timestamp); }

}  // namespace trimus
