#pragma once

#include "coordinator/scheduler/lease.h"
#include "coordinator/store/leases.h"
#include "coordinator/store/store.h"

namespace trimus::coordinator {

// This coordinator's place among those that share its database, which decides the one that dispatches. One
// that is alone always does. One thread at a time may call it.
class Membership {
 public:
  Membership(Store& store, const LeaseTerms& terms, Deadline now);
  // Leaves, so that another takes the duty at once.
  ~Membership();

  // Joins, or keeps its place if that is due. After a StoreError the next call tries again.
  void renew(const std::string& advertised_url, Deadline now);
  // Its id, while it has the duty to dispatch.
  const std::optional<CoordinatorId>& duty() const { return duty_; }

 private:
  Store& store_;
  const std::chrono::milliseconds term_;
  Continuity continuity_;
  Deadline next_renewal_;
  CoordinatorId id_ = CoordinatorId::generate();
  std::optional<CoordinatorId> duty_;
};

}  // namespace trimus::coordinator
