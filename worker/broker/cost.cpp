#include "worker/broker/cost.h"

#include <algorithm>

#include "shared/text/strings.h"
#include "worker/broker/patterns.h"

namespace trimus::worker {

void Surcharges::take_tier(const std::string& tier) {
  if (tier.empty()) return;
  fast = is_one_of(tier, {"fast", "priority"});
  if (!fast && !is_one_of(tier, {"auto", "default", "standard"})) unpriced = "the tier " + quote(tier);
}

void Surcharges::take_region(const std::string& region) {
  if (region.empty()) return;
  us_only = region == "us";
  if (!us_only && !is_one_of(region, {"global", "not_available"})) unpriced = "the region " + quote(region);
}

Cost cost_of(const TokenCounts& tokens, const Surcharges& surcharges, const Prices& prices) {
  Cost cost{.lacking = surcharges.unpriced};
  const auto stated = [&](const std::optional<double>& price, const char* key) {
    if (!price && cost.is_known()) cost.lacking = key;
    return price.value_or(0);
  };
  const auto at = [&](std::uint64_t count, const std::optional<double>& price, const char* key) {
    return count == 0 ? 0 : static_cast<double>(count) * stated(price, key);
  };
  const std::uint64_t for_an_hour = std::min(tokens.cache_write_1h, tokens.cache_write);
  double input = at(tokens.input, prices.input, "input");
  input += at(tokens.cache_read, prices.cache_read, "cache_read");
  input += at(tokens.cache_write - for_an_hour, prices.cache_write, "cache_write");
  input += at(for_an_hour, prices.cache_write_1h, "cache_write_1h");
  double output = at(tokens.output, prices.output, "output");
  if (prices.long_prompt_tokens && static_cast<double>(tokens.prompt()) > *prices.long_prompt_tokens) {
    input *= stated(prices.long_input_factor, "long_input_factor");
    output *= stated(prices.long_output_factor, "long_output_factor");
  }
  cost.usd = (input + output) / 1e6;
  if (surcharges.fast) cost.usd *= stated(prices.fast_factor, "fast_factor");
  if (surcharges.us_only) cost.usd *= stated(prices.us_only_factor, "us_only_factor");
  return cost;
}

Cost cost_at_most(const TokenCounts& tokens, const Surcharges& surcharges, Prices prices) {
  if (!prices.cache_read) prices.cache_read = prices.input;
  return cost_of(tokens, surcharges, prices);
}

Cost worst_case(const Demand& demand, Prices prices) {
  if (demand.caches_for_an_hour && !prices.cache_write_1h) return {.lacking = "cache_write_1h"};
  prices.input = std::max({prices.input, prices.cache_read, prices.cache_write,
                           demand.caches_for_an_hour ? prices.cache_write_1h : std::nullopt});
  Cost cost = cost_of({.input = demand.most_input, .output = demand.most_output}, demand.surcharges, prices);
  cost.usd *= static_cast<double>(demand.most_passes);
  return cost;
}

}  // namespace trimus::worker
