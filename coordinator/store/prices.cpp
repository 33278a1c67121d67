#include "coordinator/store/prices.h"

#include <nlohmann/json.hpp>

namespace trimus::coordinator {

PriceTable operator_prices(Snapshot& db) {
  PriceTable table;
  for (const auto& [model, prices] : db.list<std::string, Prices>("SELECT model, prices FROM model_prices"))
    table[model] = prices;
  return table;
}

void put_prices(Transaction& db, const std::string& model, const Prices& prices) {
  db.execute(
      "INSERT INTO model_prices (model, prices) VALUES ($1, $2) "
      "ON CONFLICT (model) DO UPDATE SET prices = excluded.prices",
      model, prices);
}

void delete_prices(Transaction& db, const std::string& model) {
  db.execute("DELETE FROM model_prices WHERE model = $1", model);
}

PriceList price_list(PriceTable set_by_operator) {
  return {.tables = {std::move(set_by_operator), shipped_prices()}};
}

}  // namespace trimus::coordinator
