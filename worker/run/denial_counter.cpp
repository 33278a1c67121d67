#include "worker/run/denial_counter.h"

#include <utility>

#include "shared/net/egress_advice.h"

namespace trimus::worker {

void DenialCounter::count(Denial denial, Timestamp now) {
  if (is_mended_by_a_rule(denial.reason) &&
      (is_model_host(denial.name) || provider_hosts_.contains(denial.name)))
    denial.reason = denial_reason::kModelProvider;

  const std::lock_guard lock(mutex_);
  const bool fits = tallies_.size() < max_distinct_ || tallies_.contains(denial);
  const Denial kind = fits ? denial : Denial{.name = "*", .reason = denial_reason::kOverflow};

  const auto [entry, is_first] = tallies_.try_emplace(kind, DenialTally{.denial = kind, .first_at = now});
  ++entry->second.count;
  entry->second.last_at = now;

  if (is_first && (tallies_.size() <= kMaxNotices || !fits)) {
    notices_.push_back(kind.explain());
  } else if (is_first && tallies_.size() == kMaxNotices + 1) {
    notices_.emplace_back("more was blocked than is shown here; `trimus egress denials` lists it");
  }
  if (changed_.empty()) has_output_.set();
  changed_.insert(kind);
}

DenialCounter::Changes DenialCounter::take_changes() {
  const std::lock_guard lock(mutex_);
  Changes changes{.notices = std::exchange(notices_, {})};
  for (const Denial& kind : std::exchange(changed_, {})) changes.tallies.push_back(tallies_.at(kind));
  has_output_.clear();
  return changes;
}

}  // namespace trimus::worker
