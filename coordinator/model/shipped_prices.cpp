// docs/reference/topics/providers.md names the sources. Add only what a source states, and then move
// kShippedPricesDate.
#include "coordinator/model/shipped_prices.h"

namespace trimus::coordinator {
namespace {

// In each row: input, output, cache_read, cache_write, cache_write_1h.
PriceTable anthropic_list_prices() {
  PriceTable table{
      {"claude-fable-5-2", {8, 40, 0.2, 10, 16}},
      {"claude-fable-5-1", {10, 50, 0.25, 12.5, 20}},
      {"claude-fable-5", {10, 50, 1, 12.5, 20}},
      {"claude-opus-5-6", {4, 20, 0.2, 5, 8}},
      {"claude-opus-5-5", {4, 20, 0.2, 5, 8}},
      {"claude-opus-5", {5, 25, 0.5, 6.25, 10}},
      {"claude-opus-4-8", {5, 25, 0.5, 6.25, 10}},
      {"claude-opus-4-7", {5, 25, 0.5, 6.25, 10}},
      {"claude-opus-4-6", {5, 25, 0.5, 6.25, 10}},
      {"claude-sonnet-5-6", {2, 10, 0.1, 2.5, 4}},
      {"claude-sonnet-5-5", {2, 10, 0.1, 2.5, 4}},
      {"claude-sonnet-5", {2, 10, 0.2, 2.5, 4}},
      {"claude-sonnet-4-6", {3, 15, 0.3, 3.75, 6}},
      {"claude-haiku-5-5", {0.1, 0.5, 0.01, 0.125, 0.2, 100'000, 5, 5}},
  };
  for (auto& [model, prices] : table) prices.us_only_factor = 1.1;
  for (const char* model : {"claude-fable-5-2", "claude-opus-5-6", "claude-opus-5", "claude-opus-4-8"})
    table.at(model).fast_factor = 2;
  // These cannot be asked to keep to one country.
  table.insert({
      {"claude-opus-4-5", {5, 25, 0.5, 6.25, 10}},
      {"claude-opus-4-1", {15, 75, 1.5, 18.75, 30}},
      {"claude-sonnet-4-5", {3, 15, 0.3, 3.75, 6, 200'000, 2, 1.5}},
      {"claude-haiku-4-5", {1, 5, 0.1, 1.25, 2}},
  });
  return table;
}

// In each row: input, output, cache_read, cache_write.
PriceTable openai_list_prices() {
  PriceTable table{
      {"gpt-6-astra", {10, 50, 1, 12.5}},
      {"gpt-6.1-sol", {2, 10, 0.1, 2.5}},
      {"gpt-6.1-terra", {1, 5, 0.05, 1.25}},
      {"gpt-6-sol", {2, 10, 0.2, 2.5}},
      {"gpt-6-luna", {0.1, 0.5, 0.01, 0.125}},
      {"gpt-5.6-sol", {4, 20, 0.4, 5}},
      {"gpt-5.6-terra", {2, 12, 0.2, 2.5}},
      {"gpt-5.6-luna", {0.2, 1.2, 0.02, 0.25}},
      {"gpt-5.5", {5, 30, 0.5}},
      {"gpt-5.4", {2.5, 15, 0.25}},
  };
  for (auto& [model, prices] : table) {
    prices.long_prompt_tokens = 272'000;
    prices.long_input_factor = 2;
    prices.long_output_factor = 1.5;
  }
  table.at("gpt-6.1-sol").fast_factor = 2;
  // These have one price for any length.
  table.insert({
      {"gpt-5.4-mini", {0.75, 4.5, 0.075}},
      {"gpt-5.4-nano", {0.2, 1.25, 0.02}},
      {"gpt-5.3-codex", {1.75, 14, 0.175}},
      {"gpt-5.2", {1.75, 14, 0.175}},
      {"gpt-5.1", {1.25, 10, 0.125}},
      {"gpt-5", {1.25, 10, 0.125}},
      {"gpt-5-mini", {0.25, 2, 0.025}},
      {"gpt-5-nano", {0.05, 0.4, 0.005}},
  });
  return table;
}

}  // namespace

const PriceTable& shipped_prices() {
  static const PriceTable table = [] {
    PriceTable all = anthropic_list_prices();
    all.merge(openai_list_prices());
    return all;
  }();
  return table;
}

}  // namespace trimus::coordinator
