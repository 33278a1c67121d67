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
// at the head of each queue that the host's tags do not rule out, however many tasks are behind it. Not
// synchronised.
class TaskQueues {
 public:
  struct Head {
    QueuedTask task;
    Requirements needs;
  };
  using Accept = std::function<bool(const QueuedTask&, const Requirements&)>;
  using HostTags = std::vector<const TagSet*>;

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
  // It may pass over those that need a tag which is not among `tags`.
  std::optional<Head> first(const CompanyId& company, const HostTags& tags, const Accept& accept) const;
  std::size_t size(const CompanyId& company) const;
  // How many tasks are before it in its own queue, counting no further than `most`.
  std::size_t count_ahead(const QueuedTask& task, std::size_t most) const;

 private:
  struct Queue;
  struct CompanyQueues;

  Queue* queue_for(const QueuedTask& task) const;

  std::map<CompanyId, std::unique_ptr<CompanyQueues>> companies_;
};

}  // namespace trimus::coordinator
