#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shared/model/ids.h"
#include "shared/model/placement.h"

namespace trimus::coordinator {

// What keeps one worker from taking a task now. Nothing here tells of another company's work.
struct WorkerVerdict {
  WorkerId id;
  std::string name;
  bool online = false;
  std::vector<Obstacle> lasting;   // It will never run the task as it is set up.
  std::vector<Obstacle> closures;  // It takes no task at all for now.
  std::vector<Obstacle> busy;      // These pass as runs end.
  std::size_t more_alike = 0;      // How many later names it stands for too.

  bool is_ready() const { return lasting.empty() && closures.empty() && busy.empty(); }
};

// Why a queued task has not started.
struct Explanation {
  CompanyId company;
  std::optional<WorkerId> tied_to;        // The worker that holds a reply's conversation.
  std::optional<int> reached_cap;         // The company's `max_running`, if that many are active.
  std::optional<std::string> offered_to;  // A worker's name.
  std::size_t ahead = 0;                  // The company's tasks that have the same needs and go first.
  std::vector<WorkerVerdict> workers;     // Those that serve the company, nearest to taking it first.
  std::optional<std::string> only_host;   // How to speak of it, if the task is `lambda` or names a peer.
  bool needs_peer = false;
};

void sort_nearest_first(std::vector<WorkerVerdict>& workers);

inline constexpr std::size_t kNamedInSummary = 3;

// One line. Nothing if a worker is free to take the task.
std::optional<std::string> summarise(const Explanation& explanation);

}  // namespace trimus::coordinator
