#pragma once

#include <string>

#include "shared/model/run_result.h"
#include "worker/broker/reading.h"

namespace trimus::worker {

// What one request has cost, by what its reply has said so far.
struct Bill {
  Usage usage;               // With a cost only if that is exact.
  std::string why_unknown;   // Otherwise the cause, for people.
  bool is_measured = false;  // The provider has given its final counts.
  Cost at_most;              // What a budget is charged.
};

// With an empty reading, this is the request's worst case.
Bill bill_for(const Demand& demand, const Reading& reading, const PriceList& prices);

// A Cost's `lacking` for a model that is in no table.
inline constexpr const char* kEveryPrice = "prices";

// Says what has no price, and how to give it one. `lacking` is a Cost's.
std::string missing_price(const std::string& model, const std::string& lacking = kEveryPrice);

}  // namespace trimus::worker
