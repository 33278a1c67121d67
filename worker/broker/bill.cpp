#include "worker/broker/bill.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::worker {
namespace {

// More than a result takes, so that a result can tell that a name was cut.
constexpr std::size_t kLongestModelName = 256;

// The reply has the last word, since an account's settings can choose a tier or a region too.
Surcharges surcharges_of(const Demand& demand, const Reading& reading) {
  Surcharges surcharges = demand.surcharges;
  surcharges.take_tier(reading.tier);
  surcharges.take_region(reading.region);
  if (!reading.server_tool.empty()) surcharges.unpriced = "the provider's tool " + quote(reading.server_tool);
  return surcharges;
}

// Anthropic counts the input first, so only the output of an unfinished reply is open.
Cost bound_of_unfinished(Demand demand, const Reading& reading, const Prices& prices) {
  demand.surcharges = surcharges_of(demand, reading);
  if (reading.tokens && reading.tokens->prompt() > 0) demand.most_input = reading.tokens->prompt();
  // The model stopped at the provider's own error. Charging its whole limit would end a run that could retry.
  if (reading.bytes_until_error)
    demand.most_output = std::min(demand.most_output, *reading.bytes_until_error);
  if (reading.tokens) demand.most_output = std::max(demand.most_output, reading.tokens->output);
  return worst_case(demand, prices);
}

void price_final_counts(Bill& bill, const Demand& demand, const Reading& reading, const Prices& prices) {
  TokenCounts tokens = reading.tokens.value_or(TokenCounts());
  const bool hides_lifetimes =
      demand.caches_for_an_hour && tokens.cache_write > 0 && !reading.tells_lifetimes;
  if (hides_lifetimes) tokens.cache_write_1h = tokens.cache_write;
  const bool may_be_long =
      prices.long_prompt_tokens && static_cast<double>(tokens.prompt()) > *prices.long_prompt_tokens;

  const Surcharges surcharges = surcharges_of(demand, reading);
  const Cost cost = cost_of(tokens, surcharges, prices);
  bill.at_most = cost_at_most(tokens, surcharges, prices);
  if (!cost.is_known()) {
    bill.why_unknown = missing_price(bill.usage.model, cost.lacking);
  } else if (hides_lifetimes || (may_be_long && reading.passes > 1)) {
    bill.why_unknown = "a reply's counts do not tell which of two prices applies";
  } else {
    bill.usage.cost_usd = cost.usd;
  }
}

}  // namespace

Bill bill_for(const Demand& demand, const Reading& reading, const PriceList& prices) {
  const std::string& model = reading.model.empty() ? demand.model : reading.model;
  const TokenCounts tokens = reading.tokens.value_or(TokenCounts());
  Bill bill{.usage = {.model = printable(shortened(model, kLongestModelName)),
                      .input_tokens = tokens.input,
                      .output_tokens = tokens.output,
                      .cache_read_tokens = tokens.cache_read,
                      .cache_write_tokens = tokens.cache_write},
            .is_measured = reading.is_final};

  // A provider may answer for an alias with the name of a version, and a gateway with another model.
  const std::optional<Prices> found =
      prices.tells_apart(model, demand.model) ? prices.find({model}) : prices.find({model, demand.model});
  if (!found) {
    bill.at_most.lacking = kEveryPrice;
    bill.why_unknown = missing_price(model);
  } else if (reading.is_final) {
    price_final_counts(bill, demand, reading, *found);
  } else {
    bill.at_most = bound_of_unfinished(demand, reading, *found);
  }
  if (!reading.is_final) {
    bill.why_unknown =
        reading.complete ? "a reply reported no usage" : "a reply was cut off before it reported its usage";
  }
  return bill;
}

std::string missing_price(const std::string& model, const std::string& lacking) {
  const std::vector<std::string_view> keys = Prices::keys();
  if (lacking != kEveryPrice && std::ranges::count(keys, lacking) == 0)
    return "Trimus cannot price " + lacking;
  return fmt::format(
      "the model {} has no {} in the price list; an operator can add to that with `trimus price set`",
      quote(model), lacking);
}

}  // namespace trimus::worker
