#pragma once

#include "coordinator/store/tasks.h"

// The leases that coordinators which share a database keep in it, by its clock: those of runs, and their own.
namespace trimus::coordinator {

// It does nothing in a store that is not shared, where a lease lives in memory alone.
void save_lease(Transaction& db, const WorkerId& worker, const RunId& run, std::chrono::milliseconds length);
// Negative while the lease lasts, and nothing if none is stored.
std::optional<std::chrono::milliseconds> time_past_lease(Snapshot& db, const Run& run);

// One unbroken stay of a coordinator's process among the others.
using CoordinatorId = Id<struct CoordinatorTag>;

void insert_coordinator(Transaction& db, const CoordinatorId& id, std::string_view url,
                        std::chrono::milliseconds lease);
// False if it has been deleted.
bool renew_coordinator(Transaction& db, const CoordinatorId& id, std::chrono::milliseconds lease);
void delete_coordinator(Transaction& db, const CoordinatorId& id);
void delete_lapsed_coordinators(Transaction& db);
// What the living ones advertise, in order and without repeats.
std::vector<std::string> list_coordinator_urls(Snapshot& db);

// One coordinator runs the dispatchers. This gives it that duty, unless another has it.
void offer_to_dispatch(Transaction& db, const CoordinatorId& id);
// Always so in a store that is not shared.
bool may_dispatch(Snapshot& db, const CoordinatorId& id);
// For a dispatcher's writes, so that one which was taken for dead starts nothing. Throws std::runtime_error.
void require_dispatch_duty(Snapshot& db, const CoordinatorId& id);

}  // namespace trimus::coordinator
