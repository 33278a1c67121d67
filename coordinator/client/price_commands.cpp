#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "coordinator/client/api.h"
#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

constexpr const char* kPricesPath = "/v1/prices";

struct PriceFlags : CommonFlags {
  std::string model;
  std::map<std::string, std::optional<std::string>> values;  // By the API's key.
};

struct PriceOption {
  const char* key;
  const char* type;
  const char* help;
};

constexpr PriceOption kPriceOptions[] = {
    {"input", "USD", "For a million input tokens (required)"},
    {"output", "USD", "For a million output tokens (required)"},
    {"cache_read", "USD", "For a million tokens read from the cache"},
    {"cache_write", "USD", "For a million tokens written to the cache, for its default lifetime"},
    {"cache_write_1h", "USD", "For a million tokens written to the cache for an hour"},
    {"long_prompt_tokens", "N", "A longer prompt than this costs more, by the next two factors"},
    {"long_input_factor", "X", "Multiplies the input and cache prices of a long prompt"},
    {"long_output_factor", "X", "Multiplies the output price of a long prompt"},
    {"fast_factor", "X", "Multiplies every price in the fast or priority tier"},
    {"us_only_factor", "X", "Multiplies every price of inference that is kept in the United States"}};

std::string flag_for_price(const std::string& key) {
  std::string flag = "--" + key;
  std::ranges::replace(flag, '_', '-');
  return flag;
}

// With every number as short text, and its surcharges and source in words.
Json price_row(Json row) {
  for (Json& value : row) {
    if (value.is_number()) value = fmt::format("{}", value.get<double>());
  }
  const auto factor = [&](const char* key) { return row.at(key).is_null() ? "?" : text_at(row, key); };
  std::vector<std::string> surcharges;
  if (!row.at("long_prompt_tokens").is_null()) {
    surcharges.push_back(fmt::format("over {} tokens: input x{}, output x{}",
                                     text_at(row, "long_prompt_tokens"), factor("long_input_factor"),
                                     factor("long_output_factor")));
  }
  if (!row.at("fast_factor").is_null()) surcharges.push_back("fast x" + factor("fast_factor"));
  if (!row.at("us_only_factor").is_null()) surcharges.push_back("US only x" + factor("us_only_factor"));
  row["surcharges"] = join(surcharges, "; ");
  if (!row.at("as_of").is_null()) row["source"] = text_at(row, "source") + " " + text_at(row, "as_of");
  return row;
}

void print_prices(Json items) {
  for (Json& item : items) item = price_row(item);
  print_list(items, false,
             {{"MODEL", "model"},
              {"INPUT", "input"},
              {"OUTPUT", "output"},
              {"CACHE READ", "cache_read"},
              {"WRITE", "cache_write"},
              {"WRITE 1H", "cache_write_1h"},
              {"SOURCE", "source"},
              {"SURCHARGES", "surcharges"}},
             "no prices");
}

void set_price(const PriceFlags& flags) {
  Json body{{"model", flags.model}};
  for (const auto& [key, value] : flags.values) {
    if (value) body[key] = *value;
  }
  for (const char* key : {"input", "output"}) {
    if (!body.contains(key))
      throw InvalidInput(flag_for_price(key) + " is required: US dollars for a million tokens");
  }
  const Json price = Api::open(std::nullopt).http().post(kPricesPath, body);
  if (flags.json) return print_json(price);
  print_prices(Json::array({price}));
}

void list_prices(const PriceFlags& flags) {
  Json items = Api::open(std::nullopt).list(kPricesPath);
  if (flags.json) return print_json(items);
  print_prices(std::move(items));
}

void remove_price(const PriceFlags& flags) {
  const Json removed =
      Api::open(std::nullopt).remove_if_present(kPricesPath, kPricesPath, {{"model", flags.model}});
  if (flags.json) return print_json(removed);
  if (!removed.is_null()) say("removed the prices that were set for " + flags.model);
}

}  // namespace

void add_price_commands(const Subcommand& root) {
  const Subcommand group =
      root.add_group("price", "What models cost, for budgets and usage", "trimus price list");

  const Subcommand set =
      group.add("set", "Set a model's prices for every worker (operator)",
                "trimus price set 'my-model*' --input 1.25 --output 10 --cache-read 0.125 --cache-write 1.5");
  PriceFlags& setting = set.runs(set_price);
  set.required("model", "MODEL", setting.model, "A name as the provider spells it. * matches any text");
  for (const PriceOption& option : kPriceOptions)
    set.option(flag_for_price(option.key), option.type, setting.values[option.key], option.help);
  setting.add_json(set);

  const Subcommand list =
      group.add("list", "List prices, in US dollars for a million tokens", "trimus price list --json");
  list.runs(list_prices).add_json(list);

  const Subcommand remove =
      group.add("remove", "Remove prices that were set, so that any shipped ones apply again",
                "trimus price remove 'my-model*'");
  PriceFlags& removing = remove.runs(remove_price);
  remove.required("model", "MODEL", removing.model, "As it was set");
  removing.add_json(remove);
}

}  // namespace trimus::cli
