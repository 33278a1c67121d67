#include "coordinator/instance/membership.h"

#include "shared/log/log.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;

constexpr int kRenewalsInTerm = 5;

// Well within a run's lease, so that the next dispatcher renews it in time.
std::chrono::milliseconds term_for(const LeaseTerms& terms) {
  return std::clamp<std::chrono::milliseconds>(std::chrono::milliseconds(terms.lease) / 3, 2s, 10s);
}

}  // namespace

Membership::Membership(Store& store, const LeaseTerms& terms, Deadline now)
    : store_(store), term_(term_for(terms)), continuity_(now, term_ / 2), next_renewal_(now) {}

Membership::~Membership() {
  try {
    store_.share([&](Transaction& db) { delete_coordinator(db, id_); });
  } catch (const StoreError&) {
    // Ignored: its place lapses by itself.
  }
}

void Membership::renew(const std::string& advertised_url, Deadline now) {
  // While this one could not renew, perhaps the others could not either.
  const bool may_evict = now - continuity_.observe(now, store_.failures()) >= term_;
  if (now < next_renewal_) return;

  CoordinatorId id = id_;
  bool has_duty = true;
  store_.share([&](Transaction& db) {
    // A new id, so that the dispatchers from before an eviction stay fenced.
    if (!renew_coordinator(db, id, term_)) {
      id = CoordinatorId::generate();
      insert_coordinator(db, id, advertised_url, term_);
    }
    // A stall that held up this write has held up theirs.
    if (may_evict && Clock::now() < now + term_ / kRenewalsInTerm) delete_lapsed_coordinators(db);
    offer_to_dispatch(db, id);
    has_duty = may_dispatch(db, id);
    if (has_duty == duty_.has_value()) return;
    db.after_commit([has_duty] {
      log::info("{} coordinator now runs the dispatchers for lambda tasks and peers",
                has_duty ? "this" : "another");
    });
  });
  id_ = id;
  duty_ = has_duty ? std::optional(id) : std::nullopt;
  next_renewal_ = now + term_ / kRenewalsInTerm;
}

}  // namespace trimus::coordinator
