#include "shared/model/prices.h"

#include <algorithm>
#include <cctype>

#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

struct PriceKey {
  std::string_view name;
  std::optional<double> Prices::* member;
  double lowest = 0;
  double highest = 1e6;
};

constexpr PriceKey kPriceKeys[] = {{"input", &Prices::input},
                                   {"output", &Prices::output},
                                   {"cache_read", &Prices::cache_read},
                                   {"cache_write", &Prices::cache_write},
                                   {"cache_write_1h", &Prices::cache_write_1h},
                                   {"long_prompt_tokens", &Prices::long_prompt_tokens, 1, 1e9},
                                   {"long_input_factor", &Prices::long_input_factor, 1, 100},
                                   {"long_output_factor", &Prices::long_output_factor, 1, 100},
                                   {"fast_factor", &Prices::fast_factor, 1, 100},
                                   {"us_only_factor", &Prices::us_only_factor, 1, 100}};

// In `shape`, 0 stands for any digit.
bool ends_in_shape(std::string_view text, std::string_view shape) {
  return text.size() > shape.size() &&
         std::ranges::equal(text.substr(text.size() - shape.size()), shape, [](char c, char wanted) {
           return wanted == '0' ? c >= '0' && c <= '9' : c == wanted;
         });
}

}  // namespace

std::vector<std::string_view> Prices::keys() {
  std::vector<std::string_view> names;
  for (const PriceKey& key : kPriceKeys) names.push_back(key.name);
  return names;
}

Prices Prices::read(const Field& object) {
  Prices prices;
  for (const PriceKey& key : kPriceKeys) {
    const bool is_required = key.member == &Prices::input || key.member == &Prices::output;
    if (is_required || object.find(key.name))
      prices.*key.member = object.at(key.name).number(key.lowest, key.highest);
  }
  return prices;
}

Json Prices::to_json() const {
  Json json = Json::object();
  for (const PriceKey& key : kPriceKeys) json[std::string(key.name)] = json_of(this->*key.member);
  return json;
}

std::string parse_model_pattern(std::string_view text) {
  const std::string_view pattern = trim(text);
  const auto is_known = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("-_.:/@[]*").find(c) != std::string_view::npos;
  };
  if (pattern.empty() || pattern.size() > 200 || !std::ranges::all_of(pattern, is_known)) {
    throw InvalidInput(quote(text) +
                       " is not a model's name; use letters, digits and -_.:/@[], with * for any text");
  }
  return std::string(pattern);
}

std::string_view undated_model(std::string_view model) {
  for (const std::string_view shape : {"-00000000", "-0000-00-00"}) {
    if (ends_in_shape(model, shape)) return model.substr(0, model.size() - shape.size());
  }
  return model;
}

const Prices* find_prices(const PriceTable& table, std::string_view model) {
  for (const std::string_view name : {model, undated_model(model)}) {
    if (const auto exact = table.find(name); exact != table.end()) return &exact->second;
  }
  const Prices* best = nullptr;
  std::size_t longest = 0;
  for (const auto& [pattern, prices] : table) {
    if (pattern.size() <= longest || !matches_glob(pattern, model)) continue;
    longest = pattern.size();
    best = &prices;
  }
  return best;
}

std::optional<Prices> PriceList::find(const std::vector<std::string_view>& names) const {
  Prices merged;
  for (const PriceTable& table : tables) {
    for (const std::string_view name : names) {
      const Prices* found = find_prices(table, name);
      if (found == nullptr) continue;
      for (const PriceKey& key : kPriceKeys) {
        if (!(merged.*key.member)) merged.*key.member = found->*key.member;
      }
      break;
    }
  }
  if (merged == Prices()) return std::nullopt;
  return merged;
}

bool PriceList::tells_apart(std::string_view model, std::string_view other) const {
  return std::ranges::any_of(tables, [&](const PriceTable& table) {
    const Prices* first = find_prices(table, model);
    const Prices* second = find_prices(table, other);
    return first != nullptr && second != nullptr && first != second;
  });
}

PriceList PriceList::parse(std::string_view text) {
  PriceList list;
  if (text.empty()) return list;
  const Json document = parse_json(text);
  for (const Field& entries : Field(document, "prices").items()) {
    PriceTable& table = list.tables.emplace_back();
    for (const auto& [model, prices] : entries.entries()) table[model] = Prices::read(prices);
  }
  return list;
}

std::string PriceList::str() const { return to_text(json_of(tables)); }

}  // namespace trimus
