// The prices of models.
#include <fmt/core.h>

#include "coordinator/api/tasks/routes.h"
#include "coordinator/http/audit.h"
#include "coordinator/http/paging.h"
#include "coordinator/model/refusals.h"
#include "coordinator/store/prices.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// Each agent's run is sent them all.
constexpr std::size_t kMaxPricedModels = 500;

// What applies to that name, whichever table it comes from.
Json price_view(const PriceList& list, const std::string& model) {
  const bool is_set = find_prices(list.tables.front(), model) != nullptr;
  Json view = list.find({model}).value().to_json();
  view["model"] = model;
  view["source"] = is_set ? "operator" : "shipped";
  view["as_of"] = is_set ? Json() : Json(kShippedPricesDate);
  return view;
}

std::string prices_in_words(const Prices& prices) {
  const Json json = prices.to_json();
  std::vector<std::string> stated;
  for (const std::string_view key : Prices::keys()) {
    if (const auto value = Field(json).find(key))
      stated.push_back(fmt::format("{} {}", key, value->json().get<double>()));
  }
  return join(stated, ", ");
}

http::Response get_prices(Call& call) {
  const Paging paging(call.query());
  const PriceList list = price_list(call.services.store.read(operator_prices));
  std::set<std::string> models;
  for (const PriceTable& table : list.tables) {
    for (const auto& entry : table) models.insert(entry.first);
  }
  return paging.reply_sorted(std::vector(models.begin(), models.end()), std::identity(),
                             [&](const std::string& model) { return price_view(list, model); });
}

http::Response set_price(Call& call) {
  const Field body = call.body();
  std::vector<std::string_view> keys = Prices::keys();
  keys.emplace_back("model");
  body.allow_only(keys);
  const std::string model = body.at("model").parsed(parse_model_pattern);
  const Prices prices = Prices::read(body);
  return http::json_response(call.services.store.write([&](Transaction& db) {
    PriceTable table = operator_prices(db);
    if (!table.contains(model) && table.size() >= kMaxPricedModels) {
      throw limit_reached(
          fmt::format("{} models have prices already; remove some, or use a pattern", kMaxPricedModels));
    }
    if (std::exchange(table[model], prices) != prices) {
      put_prices(db, model, prices);
      audit(db, call, {"price.set", model, {}, prices_in_words(prices)});
    }
    return price_view(price_list(std::move(table)), model);
  }));
}

http::Response remove_price(Call& call) {
  const std::string model = call.query().at("model").parsed(parse_model_pattern);
  return http::json_response(call.services.store.write([&](Transaction& db) {
    PriceTable table = operator_prices(db);
    if (!table.contains(model)) {
      throw not_found("no prices were set for " + quote(model) +
                      (shipped_prices().contains(model) ? "; shipped ones can only be overridden"
                                                        : "; see `trimus price list`"));
    }
    delete_prices(db, model);
    audit(db, call, {"price.remove", model});
    return price_view(price_list(std::move(table)), model);
  }));
}

}  // namespace

std::vector<Route> price_routes() {
  return {
      {"GET", "/v1/prices", Role::viewer, get_prices, {"cursor", "limit"}},
      {"POST", "/v1/prices", Role::instance_operator, set_price},
      {"DELETE", "/v1/prices", Role::instance_operator, remove_price, {"model"}},
  };
}

}  // namespace trimus::coordinator
