#pragma once

#include <map>

#include "coordinator/store/denials.h"
#include "coordinator/store/tasks.h"

// What monitoring asks of the store. Each reads a bounded number of rows, by an index.
namespace trimus::coordinator {

// When the task that has waited longest joined the queue.
std::optional<Timestamp> find_earliest_queued_at(Snapshot& db, const CompanyId& company);
std::uint64_t count_running_tasks(Snapshot& db, const CompanyId& company);

using DenialCounts = std::map<std::string, std::uint64_t>;  // By reason.
DenialCounts count_denials(Snapshot& db, const Run& run);

}  // namespace trimus::coordinator
