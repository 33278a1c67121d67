#pragma once

#include <map>
#include <set>
#include <vector>

#include "coordinator/model/account.h"
#include "coordinator/scheduler/task_queues.h"

namespace trimus::coordinator {

// Whose turn it is among companies. A task is active while it is on offer or running. Not synchronised.
class FairShares {
 public:
  void set(const CompanyId& company, const Share& share) { standings_[company].share = share; }
  // Counts one more active task, and ends the company's turn.
  void take(const CompanyId& company);
  void give_back(const CompanyId& company) { --standings_[company].active; }

  std::optional<int> cap(const CompanyId& company) const { return standing(company).share.max_running; }
  bool is_at_cap(const CompanyId& company) const;
  bool is_over_cap(const CompanyId& company) const;
  // Those that have queued tasks and room under their caps. First is the one with the fewest active tasks
  // for its weight; among equals, the one served longest ago; and then the one with the fewest waiting.
  std::vector<CompanyId> in_turn(const std::set<CompanyId>& companies, const TaskQueues& queues) const;

 private:
  struct Standing {
    Share share;
    std::int64_t active = 0;
    std::uint64_t last_turn = 0;
  };

  Standing standing(const CompanyId& company) const;

  std::map<CompanyId, Standing> standings_;
  std::uint64_t turns_ = 0;
};

}  // namespace trimus::coordinator
