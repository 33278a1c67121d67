#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/json/field.h"

namespace trimus {

// What a provider charges for one model. What is unset is unknown, and is never derived from the others.
struct Prices {
  // US dollars for a million tokens.
  std::optional<double> input;
  std::optional<double> output;
  std::optional<double> cache_read;
  std::optional<double> cache_write;  // For the provider's default lifetime.
  std::optional<double> cache_write_1h;

  // With a longer prompt than this, the two factors apply to the whole request. Unset, length costs no extra.
  std::optional<double> long_prompt_tokens;
  std::optional<double> long_input_factor;  // Also for the cache.
  std::optional<double> long_output_factor;
  // For every token of a request in the fast or priority tier, or that is kept within the United States.
  std::optional<double> fast_factor;
  std::optional<double> us_only_factor;

  static std::vector<std::string_view> keys();
  // Requires `input` and `output`, and ignores the keys that it does not know.
  static Prices read(const Field& object);
  // What is unset is null.
  Json to_json() const;

  bool operator==(const Prices&) const = default;
};

// By a model's name, or by a pattern with `*`.
using PriceTable = std::map<std::string, Prices, std::less<>>;

// A model's name, or a pattern for names. Throws InvalidInput.
std::string parse_model_pattern(std::string_view text);

// Without the date that ends a version's name, as in claude-haiku-4-5-20251001 or gpt-5-2025-08-07.
std::string_view undated_model(std::string_view model);

// The entry with that name, else with its undated name, else with the longest pattern that matches. Or null.
const Prices* find_prices(const PriceTable& table, std::string_view model);

// Tables that lie over one another: the worker's, the operator's, and the one that ships with Trimus.
struct PriceList {
  std::vector<PriceTable> tables;  // An earlier one wins.

  // Each price comes from the first table that states it. `names` are one model's, the most exact first.
  std::optional<Prices> find(const std::vector<std::string_view>& names) const;

  // Whether any table has an entry for each, and not the same one.
  bool tells_apart(std::string_view model, std::string_view other) const;
  // Empty text is an empty list. Throws InvalidInput.
  static PriceList parse(std::string_view text);
  std::string str() const;
};

}  // namespace trimus
