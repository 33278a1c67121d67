#pragma once

#include <cstdint>
#include <string>

#include "shared/model/prices.h"

// From tokens and prices to dollars.
namespace trimus::worker {

// The first four do not overlap.
struct TokenCounts {
  std::uint64_t input = 0;
  std::uint64_t output = 0;
  std::uint64_t cache_read = 0;
  std::uint64_t cache_write = 0;
  std::uint64_t cache_write_1h = 0;  // The part of `cache_write` that is kept for an hour.

  std::uint64_t prompt() const { return input + cache_read + cache_write; }
  bool operator==(const TokenCounts&) const = default;
};

// What makes a request dearer than its model's plain prices.
struct Surcharges {
  bool fast = false;
  bool us_only = false;
  std::string unpriced;  // Names one that Prices cannot express, if there is any.

  // Each takes a word of either API, which may be empty.
  void take_tier(const std::string& tier);
  void take_region(const std::string& region);

  bool operator==(const Surcharges&) const = default;
};

// The most that a request can take, as far as its body tells.
struct Demand {
  std::string model;
  std::uint64_t most_input = 0;
  std::uint64_t most_output = 0;
  std::uint64_t most_passes = 1;  // How often the provider may run the model for it.
  bool caches_for_an_hour = false;
  Surcharges surcharges;
};

struct Cost {
  double usd = 0;
  std::string lacking;  // The price for want of which `usd` means nothing. Empty if it is known.

  bool is_known() const { return lacking.empty(); }
};

Cost cost_of(const TokenCounts& tokens, const Surcharges& surcharges, const Prices& prices);

// No less than cost_of(), and known more often: no provider charges more for a cache's read than for input.
Cost cost_at_most(const TokenCounts& tokens, const Surcharges& surcharges, Prices prices);

// With every input token at the dearest rate that the request can incur.
Cost worst_case(const Demand& demand, Prices prices);

}  // namespace trimus::worker
