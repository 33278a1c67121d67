#include "coordinator/scheduler/fair_shares.h"

#include <algorithm>
#include <tuple>

namespace trimus::coordinator {

void FairShares::take(const CompanyId& company) {
  Standing& standing = standings_[company];
  ++standing.active;
  standing.last_turn = ++turns_;
}

bool FairShares::is_at_cap(const CompanyId& company) const {
  const Standing now = standing(company);
  return now.share.max_running && now.active >= *now.share.max_running;
}

bool FairShares::is_over_cap(const CompanyId& company) const {
  const Standing now = standing(company);
  return now.share.max_running && now.active > *now.share.max_running;
}

std::vector<CompanyId> FairShares::in_turn(const std::set<CompanyId>& companies,
                                           const TaskQueues& queues) const {
  std::vector<CompanyId> waiting;
  for (const CompanyId& company : companies) {
    if (queues.size(company) > 0 && !is_at_cap(company)) waiting.push_back(company);
  }
  std::ranges::sort(waiting, [&](const CompanyId& one, const CompanyId& other) {
    const Standing a = standing(one);
    const Standing b = standing(other);
    return std::tuple(a.active * b.share.weight, a.last_turn, queues.size(one), one) <
           std::tuple(b.active * a.share.weight, b.last_turn, queues.size(other), other);
  });
  return waiting;
}

FairShares::Standing FairShares::standing(const CompanyId& company) const {
  const auto found = standings_.find(company);
  return found == standings_.end() ? Standing{} : found->second;
}

}  // namespace trimus::coordinator
