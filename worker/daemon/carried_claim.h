#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>

#include "shared/protocol/messages.h"

namespace trimus::worker {

// Lets the report of a run's end carry the claim for the slot that it frees, which spares a busy worker one
// request for each task. The claim loop lends its one claim, and at most one run has it at a time.
class CarriedClaim {
 public:
  // The claim loop calls these two around its wait for a free slot. If a run has taken the claim, the second
  // waits for what it brings back, for a second at most, and then takes the claim from it.
  void lend();
  std::optional<protocol::Offer> collect(const std::stop_token& stop);

  // Any thread may call the rest. The run gets the claim if it is lent and free, and must then give it back.
  void try_take(const RunId& run);
  bool is_with(const RunId& run) const;
  // Does nothing unless the run has it.
  void give_back(const RunId& run, std::optional<protocol::Offer> offer = {});

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any given_back_;
  bool is_free_ = false;
  std::optional<RunId> carrier_;
  std::optional<protocol::Offer> offer_;
};

}  // namespace trimus::worker
