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
  std::uint64_t number = 0;
  std::set<Entry> entries;  // Never empty.
};

struct TaskQueues::CompanyQueues {
  std::map<std::string, Queue> by_requirements;
  // Each is also in one of these two.
  std::map<std::uint64_t, const Queue*> by_number;
  std::multimap<WorkerId, const Queue*> by_host;
  std::size_t size = 0;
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
    made.number = ++queues_made_;
    if (const auto& host = made.requirements.worker) company->by_host.emplace(*host, &made);
    if (!made.requirements.worker) company->by_number.emplace(made.number, &made);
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
  company.by_number.erase(queue->number);
  if (const auto& host = queue->requirements.worker) {
    const auto [first, last] = company.by_host.equal_range(*host);
    company.by_host.erase(std::find_if(first, last, [&](const auto& tied) { return tied.second == queue; }));
  }
  company.by_requirements.erase(task.requirements);
}

void TaskQueues::clear() { companies_.clear(); }

bool TaskQueues::contains(const QueuedTask& task) const {
  const Queue* queue = queue_for(task);
  if (queue == nullptr) return false;
  const auto entry = queue->entries.find(Entry::of(task));
  return entry != queue->entries.end() && entry->attempt == task.attempt;
}

const Requirements* TaskQueues::needs_of(const QueuedTask& task) const {
  const Queue* queue = queue_for(task);
  return queue == nullptr ? nullptr : &queue->requirements;
}

std::vector<WorkerId> TaskQueues::awaited_hosts() const {
  std::vector<WorkerId> hosts;
  for (const auto& [id, company] : companies_) {
    for (const auto& [host, queue] : company->by_host) hosts.push_back(host);
  }
  return hosts;
}

std::optional<TaskQueues::Head> TaskQueues::first(const CompanyId& company, const WorkerId& host,
                                                  Sieve& sieve, const Suits& suits,
                                                  const Accept& accept) const {
  const auto found = companies_.find(company);
  if (found == companies_.end()) return std::nullopt;
  const CompanyQueues& queues = *found->second;
  auto& [judged_to, passed] = sieve.companies_[company];
  for (auto next = queues.by_number.upper_bound(judged_to); next != queues.by_number.end(); ++next) {
    if (suits(next->second->requirements)) passed.push_back(next->first);
  }
  judged_to = queues_made_;

  // A heap, since the first head is usually taken and the rest need no order.
  std::vector<const Queue*> heap;
  std::erase_if(passed, [&](std::uint64_t number) {
    const auto queue = queues.by_number.find(number);
    if (queue != queues.by_number.end()) heap.push_back(queue->second);
    return queue == queues.by_number.end();
  });
  for (auto [tied, end] = queues.by_host.equal_range(host); tied != end; ++tied) {
    if (suits(tied->second->requirements)) heap.push_back(tied->second);
  }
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
