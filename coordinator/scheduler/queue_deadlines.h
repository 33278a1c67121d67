#pragma once

#include <map>
#include <vector>

#include "shared/model/ids.h"
#include "shared/time/clock.h"

namespace trimus::coordinator {

struct WaitingAttempt {
  CompanyId company;
  TaskId task;
  int attempt = 1;
};

// When each task with a queue timeout must have started. Not synchronised.
class QueueDeadlines {
 public:
  void add(const WaitingAttempt& waiting, Deadline deadline) {
    remove(waiting.task);
    by_task_.emplace(waiting.task, by_time_.emplace(deadline, waiting));
  }

  void remove(const TaskId& task) {
    if (const auto node = by_task_.extract(task)) by_time_.erase(node.mapped());
  }

  // Earliest first. They stay here until they are removed, so a write that fails can be tried again.
  std::vector<WaitingAttempt> overdue(Deadline now, std::size_t most) const {
    std::vector<WaitingAttempt> found;
    for (const auto& [deadline, waiting] : by_time_) {
      if (deadline > now || found.size() == most) break;
      found.push_back(waiting);
    }
    return found;
  }

 private:
  using ByTime = std::multimap<Deadline, WaitingAttempt>;

  ByTime by_time_;
  std::map<TaskId, ByTime::iterator> by_task_;
};

}  // namespace trimus::coordinator
