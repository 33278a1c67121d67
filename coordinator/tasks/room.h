#pragma once

#include "coordinator/store/files.h"
#include "coordinator/store/quotas.h"
#include "shared/protocol/messages.h"

// Holds what clients and runs send to the storage quotas. Each throws as its counterpart in store/quotas.h.
namespace trimus::coordinator {

void require_room_for_file(Snapshot& db, const CompanyId& company, const FileOwner& owner,
                           std::uint64_t size);

// Takes out of a report what there is no room for, and notes that in its log or result. An outcome always
// stays, and so do a short log and a short result. False if there is no room for further rows of denials.
bool fit_report(Transaction& db, Run& run, protocol::Report& report);
// Once the report is stored. `before` is the run's log without it.
void count_report(Transaction& db, const Run& run, const LogExtent& before, const protocol::Report& report);

}  // namespace trimus::coordinator
