#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "coordinator/model/task.h"
#include "shared/model/placement.h"

namespace trimus::coordinator {

Requirements parse_requirements(std::string_view json);

// The tasks that wait, in one queue for each company and set of requirements. Finding work for a host looks
// at the head of each queue that suits it, however many tasks are behind that, and however many queues do
// not. Not synchronised.
class TaskQueues {
 public:
  struct Head {
    QueuedTask task;
    Requirements needs;
  };
  using Accept = std::function<bool(const QueuedTask&, const Requirements&)>;
  using Suits = std::function<bool(const Requirements&)>;
  // Which queues suit hosts of one make. Each queue is judged once, so start anew if the answers may change.
  class Sieve {
    friend class TaskQueues;
    struct OfCompany {
      std::uint64_t judged_to = 0;
      std::vector<std::uint64_t> passed;
    };
    std::map<CompanyId, OfCompany> companies_;
  };

  TaskQueues();
  ~TaskQueues();

  // Returns the requirements if the task is now the head of its queue.
  std::optional<Requirements> add(const QueuedTask& task);
  // Does nothing if it is not here.
  void remove(const QueuedTask& task);
  void clear();
  // For that attempt.
  bool contains(const QueuedTask& task) const;
  // Shows `accept` the company's heads, by priority and then age, until it takes one. That one stays queued.
  // It shows only those that `suits` has passed. A queue that is tied to one host is judged for that alone.
  std::optional<Head> first(const CompanyId& company, const WorkerId& host, Sieve& sieve, const Suits& suits,
                            const Accept& accept) const;
  // Those for which some task has to wait.
  std::vector<WorkerId> awaited_hosts() const;
  // Those of the task's queue, which spares parsing them. Null if there is none.
  const Requirements* needs_of(const QueuedTask& task) const;
  std::size_t size(const CompanyId& company) const;
  // How many tasks are before it in its own queue, counting no further than `most`.
  std::size_t count_ahead(const QueuedTask& task, std::size_t most) const;

 private:
  struct Queue;
  struct CompanyQueues;

  Queue* queue_for(const QueuedTask& task) const;

  std::map<CompanyId, std::unique_ptr<CompanyQueues>> companies_;
  std::uint64_t queues_made_ = 0;
};

}  // namespace trimus::coordinator
