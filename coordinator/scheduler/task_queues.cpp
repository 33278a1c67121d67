#include "coordinator/scheduler/task_queues.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

namespace trimus::coordinator {
namespace {

// There can be millions, so it is one allocation.
struct Entry {
  int priority;
  int attempt;
  std::int64_t seq;
  Timestamp created_at;
  std::array<char, 32> id;

  static Entry of(const QueuedTask& task) {
    Entry entry{task.priority, task.attempt, task.seq, task.created_at};
    task.id.str().copy(entry.id.data(), entry.id.size());
    return entry;
  }

  // By `seq`, so that a step of the wall clock reorders nothing.
  bool operator<(const Entry& other) const {
    return priority != other.priority ? priority > other.priority : seq < other.seq;
  }
};

}  // namespace

struct TaskQueues::Queue {
  Requirements requirements;
  std::string_view json;  // Its key in `by_requirements`.
  std::string shelf;
  std::set<Entry> entries;  // Never empty.
};

// Each queue is also on one shelf, named for a tag or a tag's name without which no host can run its tasks.
// The shelf "" has those that need none.
struct TaskQueues::CompanyQueues {
  std::map<std::string, Queue> by_requirements;
  std::map<std::string, std::set<const Queue*>, std::less<>> shelves;
  std::size_t size = 0;

  // The emptiest, so that a tag which most tasks ask for does not gather every queue.
  std::string shelf_for(const Requirements& needs) const {
    if (needs.adapter == Adapter::lambda) return {};  // Its host is not picked by tags.
    std::string_view best;
    std::size_t fewest = SIZE_MAX;
    for (const std::string_view wanted : needs.tags) {
      if (wanted.starts_with('!')) continue;
      const std::string_view name = wanted.ends_with("=*") ? tag_name(wanted) : wanted;
      const auto shelf = shelves.find(name);
      const std::size_t count = shelf == shelves.end() ? 0 : shelf->second.size();
      if (count < fewest) std::tie(best, fewest) = std::pair(name, count);
    }
    return std::string(best);
  }

  std::vector<const Queue*> within_reach(const HostTags& tags) const {
    std::vector<const std::set<const Queue*>*> reached;
    std::vector<const Queue*> queues;
    const auto reach = [&](std::string_view name) {
      const auto shelf = shelves.find(name);
      if (shelf == shelves.end() || std::ranges::count(reached, &shelf->second) > 0) return;
      reached.push_back(&shelf->second);
      queues.insert(queues.end(), shelf->second.begin(), shelf->second.end());
    };
    reach("");
    for (const TagSet* some : tags) {
      for (const std::string& tag : *some) {
        reach(tag);
        reach(tag_name(tag));
      }
    }
    return queues;
  }
};

Requirements parse_requirements(std::string_view json) {
  const Json document = parse_json(json);
  return Requirements::read(Field(document));
}

TaskQueues::TaskQueues() = default;
TaskQueues::~TaskQueues() = default;

TaskQueues::Queue* TaskQueues::queue_for(const QueuedTask& task) const {
  const auto company = companies_.find(task.company);
  if (company == companies_.end()) return nullptr;
  const auto queue = company->second->by_requirements.find(task.requirements);
  return queue == company->second->by_requirements.end() ? nullptr : &queue->second;
}

std::optional<Requirements> TaskQueues::add(const QueuedTask& task) {
  auto& company = companies_[task.company];
  if (!company) company = std::make_unique<CompanyQueues>();
  Queue* queue = queue_for(task);
  if (queue == nullptr) {
    auto& [json, made] =
        *company->by_requirements.emplace(task.requirements, Queue{parse_requirements(task.requirements)})
             .first;
    made.json = json;
    made.shelf = company->shelf_for(made.requirements);
    company->shelves[made.shelf].insert(&made);
    queue = &made;
  }
  const auto [entry, is_new] = queue->entries.insert(Entry::of(task));
  if (is_new) ++company->size;
  if (entry != queue->entries.begin()) return std::nullopt;
  return queue->requirements;
}

void TaskQueues::remove(const QueuedTask& task) {
  Queue* queue = queue_for(task);
  if (queue == nullptr) return;
  CompanyQueues& company = *companies_.at(task.company);
  company.size -= queue->entries.erase(Entry::of(task));
  if (!queue->entries.empty()) return;
  const auto shelf = company.shelves.find(queue->shelf);
  shelf->second.erase(queue);
  if (shelf->second.empty()) company.shelves.erase(shelf);
  company.by_requirements.erase(task.requirements);
}

void TaskQueues::clear() { companies_.clear(); }

bool TaskQueues::contains(const QueuedTask& task) const {
  const Queue* queue = queue_for(task);
  if (queue == nullptr) return false;
  const auto entry = queue->entries.find(Entry::of(task));
  return entry != queue->entries.end() && entry->attempt == task.attempt;
}

std::optional<TaskQueues::Head> TaskQueues::first(const CompanyId& company, const HostTags& tags,
                                                  const Accept& accept) const {
  const auto found = companies_.find(company);
  if (found == companies_.end()) return std::nullopt;
  // A heap, since the first head is usually taken and the rest need no order.
  std::vector<const Queue*> heap = found->second->within_reach(tags);
  const auto goes_later = [](const Queue* a, const Queue* b) {
    return *b->entries.begin() < *a->entries.begin();
  };
  for (std::ranges::make_heap(heap, goes_later); !heap.empty(); heap.pop_back()) {
    std::ranges::pop_heap(heap, goes_later);
    const Queue& queue = *heap.back();
    const Entry& head = *queue.entries.begin();
    QueuedTask task{company,
                    TaskId::parse({head.id.data(), head.id.size()}),
                    head.attempt,
                    head.priority,
                    head.seq,
                    head.created_at,
                    std::string(queue.json)};
    if (accept(task, queue.requirements)) return Head{std::move(task), queue.requirements};
  }
  return std::nullopt;
}

std::size_t TaskQueues::size(const CompanyId& company) const {
  const auto found = companies_.find(company);
  return found == companies_.end() ? 0 : found->second->size;
}

std::size_t TaskQueues::count_ahead(const QueuedTask& task, std::size_t most) const {
  const Queue* queue = queue_for(task);
  if (queue == nullptr) return 0;
  const Entry own = Entry::of(task);
  std::size_t count = 0;
  for (const Entry& entry : queue->entries) {
    if (count == most || !(entry < own)) break;
    ++count;
  }
  return count;
}

}  // namespace trimus::coordinator
