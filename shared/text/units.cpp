#include "shared/text/units.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

struct Unit {
  std::string_view spellings;  // Each between spaces.
  std::uint64_t factor;
};

constexpr std::array kSizeUnits{Unit{" t tb ti tib ", 1024 * kGiB}, Unit{" g gb gi gib ", kGiB},
                                Unit{" m mb mi mib ", kMiB}, Unit{" k kb ki kib ", kKiB},
                                Unit{"  b bytes ", 1}};
constexpr std::array kTimeUnits{Unit{" d day days ", 86400}, Unit{" h hr hour hours ", 3600},
                                Unit{" m min mins minute minutes ", 60},
                                Unit{"  s sec secs second seconds ", 1}};

// Far below where a double stops counting exactly, and above any real size or duration.
constexpr double kLargestQuantity = 4e15;

// Consumes a number and the unit after it.
template <class Units>
std::optional<double> take_quantity(std::string_view& text, const Units& units) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc() || !(number >= 0)) return std::nullopt;
  text = trim(text.substr(static_cast<std::size_t>(end - text.data())));
  const std::string_view spelling = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  text = trim(text.substr(spelling.size()));
  if (spelling.empty() && !text.empty()) return std::nullopt;
  for (const Unit& unit : units) {
    if (unit.spellings.find(fmt::format(" {} ", spelling)) == spelling.npos) continue;
    const double quantity = number * static_cast<double>(unit.factor);
    if (quantity <= kLargestQuantity) return quantity;
  }
  return std::nullopt;
}

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  text = trim(text);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::int64_t parse_integer(std::string_view text, std::int64_t min, std::int64_t max) {
  const auto value = whole_text_as<std::int64_t>(text);
  if (!value || *value < min || *value > max) {
    throw InvalidInput(fmt::format("{} is not a whole number from {} to {}", quote(text), min, max));
  }
  return *value;
}

double parse_number(std::string_view text) {
  const auto value = whole_text_as<double>(text);
  if (!value || !std::isfinite(*value))
    throw InvalidInput(quote(text) + " is not a number, such as 2 or 0.5");
  return *value;
}

bool parse_boolean(std::string_view text) {
  const std::string word = to_lower(trim(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  throw InvalidInput(quote(text) + " is neither true nor false");
}

std::uint64_t parse_size(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  std::string_view rest = lower;
  const auto bytes = take_quantity(rest, kSizeUnits);
  if (!bytes || !rest.empty())
    throw InvalidInput(quote(text) + R"( is not a size, such as "512m" or "1.5g")");
  return static_cast<std::uint64_t>(*bytes);
}

std::chrono::seconds parse_duration(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  std::string_view rest = lower;
  double seconds = 0;
  do {
    const auto part = take_quantity(rest, kTimeUnits);
    // A century still fits the nanoseconds of a clock.
    constexpr double kCentury = 100 * 365.25 * 86400;
    seconds += part.value_or(0);
    if (!part || seconds > kCentury) {
      throw InvalidInput(quote(text) + R"( is not a duration, such as 90, "10m" or "1h30m")");
    }
  } while (!rest.empty());
  return std::chrono::seconds(static_cast<std::int64_t>(std::ceil(seconds)));
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array kNames{"TiB", "GiB", "MiB", "KiB"};
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    const std::uint64_t factor = kSizeUnits.at(i).factor;
    if (bytes < factor) continue;
    return fmt::format("{:.4g} {}", static_cast<double>(bytes) / static_cast<double>(factor), kNames.at(i));
  }
  return fmt::format("{} bytes", bytes);
}

std::string format_duration(std::chrono::seconds duration) {
  if (duration.count() <= 0) return "0s";
  auto left = static_cast<std::uint64_t>(duration.count());
  std::string text;
  for (const Unit& unit : kTimeUnits) {
    if (left >= unit.factor) text += fmt::format("{}{}", left / unit.factor, trim(unit.spellings).front());
    left %= unit.factor;
  }
  return text;
}

}  // namespace trimus
