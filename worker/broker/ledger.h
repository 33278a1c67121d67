#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "worker/broker/bill.h"
#include "worker/broker/broker.h"
#include "worker/broker/patience.h"

namespace trimus::worker {

// The refusal of a budget that cannot be enforced.
Failure unenforceable_budget(const std::string& why);

// One run's account with its provider: what it used, whether it may go on, and what went wrong. Any thread
// may call it. `request` must outlive it.
//
// A request counts at its worst case until the provider has given its final counts. A further request starts
// only while that sum is below the budget, so the run passes its budget by at most one reply.
class Ledger {
 public:
  // One attempt at a request, from admission until the destructor, used by one thread.
  class Entry {
   public:
    // Waits while the requests in flight might use the budget up. Throws RunRefused if the run may not go on,
    // or if `is_wanted` says that the sender has left. A request that is not `billed` is no turn and is free.
    Entry(Ledger& ledger, Demand demand, bool billed, const std::function<bool()>& is_wanted);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    // Replaces the previous reading of this reply.
    void record(const Reading& reading);
    // The provider never got the request, or turned it down before the model wrote anything.
    void cost_nothing();
    void succeeded();
    // The provider is well, but did not like the request.
    void rejected();
    // Returns when to ask that model again. If it is no use, a run whose main model this is is stopped.
    std::optional<Deadline> failed(const Setback& setback, ModelRole role);
    Deadline admitted_at() const { return admitted_at_; }

   private:
    friend class Ledger;
    void return_turn();

    Ledger& ledger_;
    Demand demand_;
    bool billed_;
    bool holds_turn_ = false;
    Deadline admitted_at_;
    Reading reading_;
    std::optional<Bill> bill_;  // Unset if it costs nothing.
  };

  Ledger(const BrokerRequest& request, std::chrono::seconds patience)
      : request_(request), patience_(patience) {}

  bool has_budget() const { return request_.max_budget_usd.has_value(); }
  // A model that is in trouble is not to be asked before this.
  Deadline next_try(const std::string& model) const;
  void notice(const std::string& text);
  bool has_dropped_notices() const;
  std::optional<Usage> usage() const;
  std::optional<CostGap> cost_gap() const;
  std::optional<Failure> failure() const;
  // Admits no more, and takes no further trouble for the provider's fault.
  void close();

 private:
  struct Totals {
    std::map<std::string, Usage> by_model;
    double charged_usd = 0;  // To the budget.
    std::optional<CostGap> gap;

    void add(const Bill& bill);
  };

  // These need the lock.
  Totals totals() const;  // With the requests in flight.
  bool is_within_budget() const;
  std::optional<Failure> limit_reached() const;
  void require_bound(const Bill& bill);
  void stop(const Failure& failure);
  void recover(const std::string& model);
  void add_notice(const std::string& text);

  const BrokerRequest& request_;
  const std::chrono::seconds patience_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::set<const Entry*> open_;  // Billed ones only.
  Totals settled_;
  std::uint64_t turns_ = 0;
  std::map<std::string, Patience> troubled_models_;
  std::optional<Failure> trouble_;
  std::optional<Failure> stopped_;
  std::set<std::string> notices_;  // With the first that was dropped, if one was.
  bool closed_ = false;
};

}  // namespace trimus::worker
