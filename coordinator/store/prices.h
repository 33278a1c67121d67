#pragma once

#include "coordinator/store/sql.h"
#include "shared/model/prices.h"

// The prices of models, for the whole instance.
namespace trimus::coordinator {

// The providers' list prices, as they were on that day.
inline constexpr const char* kShippedPricesDate = "2026-10-28";
const PriceTable& shipped_prices();

// Those that an operator has set.
PriceTable operator_prices(Snapshot& db);
void put_prices(Transaction& db, const std::string& model, const Prices& prices);
void delete_prices(Transaction& db, const std::string& model);

// The operator's over the shipped ones.
PriceList price_list(PriceTable set_by_operator);

}  // namespace trimus::coordinator
