#pragma once

#include "coordinator/model/shipped_prices.h"
#include "coordinator/store/sql.h"

// The prices of models, for the whole instance.
namespace trimus::coordinator {

// Those that an operator has set.
PriceTable operator_prices(Snapshot& db);
void put_prices(Transaction& db, const std::string& model, const Prices& prices);
void delete_prices(Transaction& db, const std::string& model);

// The operator's over the shipped ones.
PriceList price_list(PriceTable set_by_operator);

}  // namespace trimus::coordinator
