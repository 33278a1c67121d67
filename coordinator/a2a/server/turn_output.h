#pragma once

#include "coordinator/a2a/wire/extension.h"
#include "coordinator/http/call.h"
#include "coordinator/store/files.h"

// The routes of Trimus's extension, without HTTP. Each throws a 404 for another caller's turn.
namespace trimus::coordinator {

// Stands for one company of this instance in a `via` chain. It names neither, and never changes.
std::string hop_id(Snapshot& db, const CompanyId& company);

TurnLog read_turn_log(const Services& services, const Caller& caller, const TaskId& turn,
                      std::uint64_t offset);
// Read it with read_file_piece. Also a 404 if the turn left none.
StoredFile find_turn_file(const Services& services, const Caller& caller, const TaskId& turn, FileKind kind);

}  // namespace trimus::coordinator
