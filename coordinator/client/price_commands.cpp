#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/client/commands.h"
#include "coordinator/client/table.h"
#include "coordinator/client/terminal.h"
#include "shared/json/json_of.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

constexpr const char* kPricesPath = "/v1/prices";

// Each is a field of the API's, with dashes for its underscores.
const Options kPriceOptions{
    {"--input USD", "For a million input tokens (required)"},
    {"--output USD", "For a million output tokens (required)"},
    {"--cache-read USD", "For a million tokens read from the cache"},
    {"--cache-write USD", "For a million tokens written to the cache, for its default lifetime"},
    {"--cache-write-1h USD", "For a million tokens written to the cache for an hour"},
    {"--long-prompt-tokens N", "A longer prompt than this costs more, by the next two factors"},
    {"--long-input-factor X", "Multiplies the input and cache prices of a long prompt"},
    {"--long-output-factor X", "Multiplies the output price of a long prompt"},
    {"--fast-factor X", "Multiplies every price in the fast or priority tier"},
    {"--us-only-factor X", "Multiplies every price of inference that is kept in the United States"}};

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

void print_prices(const Context& context, Json items) {
  if (!context.wants_json()) items = json_array(items, price_row);
  context.print_table(items,
                      {"model",
                       "input",
                       "output",
                       "cache_read",
                       {"WRITE", "cache_write"},
                       {"WRITE 1H", "cache_write_1h"},
                       "source",
                       "surcharges"},
                      "no prices");
}

void set_price(Context& context) {
  for (const std::string flag : {"--input", "--output"}) {
    if (!context.has(flag)) throw InvalidInput(flag + " is required: US dollars for a million tokens");
  }
  Json body{{"model", context.text("model")}};
  for (const Option& option : kPriceOptions) {
    const std::string flag = option.usage.substr(0, option.usage.find(' '));
    std::string key = flag.substr(2);
    std::ranges::replace(key, '-', '_');
    if (context.has(flag)) body[key] = context.text(flag);
  }
  const Json price = context.post(kPricesPath, body);
  if (context.wants_json()) return print_json(price);
  print_prices(context, Json::array({price}));
}

void list_prices(Context& context) { print_prices(context, context.list(kPricesPath)); }

void remove_price(Context& context) {
  const Json removed = context.remove_if_present(kPricesPath, "", {{"model", context.text("model")}});
  if (context.wants_json()) return print_json(removed);
  if (!removed.is_null()) say("removed the prices that were set for " + context.text("model"));
}

}  // namespace

Subcommand price_command() {
  const Option model{"model MODEL", "A name as the provider spells it. * matches any text"};
  const Subcommands members{
      command("set", "Set a model's prices for every worker (operator)",
              "trimus price set 'my-model*' --input 1.25 --output 10 --cache-read 0.125 --cache-write 1.5",
              set_price, concat<Options>({{model}, kPriceOptions, {kJson}})),
      command("list", "List prices, in US dollars for a million tokens", "trimus price list --json",
              list_prices, {kJson}),
      command("remove", "Remove prices that were set, so that any shipped ones apply again",
              "trimus price remove 'my-model*'", remove_price, {{"model MODEL", "As it was set"}, kJson})};
  return group("price", "What models cost, for budgets and usage", "trimus price list", members);
}

}  // namespace trimus::cli
