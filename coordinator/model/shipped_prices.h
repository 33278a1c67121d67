#pragma once

#include "shared/model/prices.h"

namespace trimus::coordinator {

// The providers' list prices, as they were on that day.
inline constexpr const char* kShippedPricesDate = "2026-10-28";
const PriceTable& shipped_prices();

}  // namespace trimus::coordinator
