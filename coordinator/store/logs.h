#pragma once

#include "coordinator/store/tasks.h"
#include "shared/model/log_chunk.h"

namespace trimus::coordinator {

// Stores the bytes of contiguous `chunks` that are new, and advances `run.log` for the caller to save. Past
// `max_bytes` the log is cut with a marker, and later bytes are counted as received but dropped. Returns
// false, having stored nothing, if the chunks would leave a gap.
bool append_log(Transaction& db, Run& run, const std::vector<LogChunk>& chunks, std::uint64_t max_bytes);

// About a mebibyte of the log, from exactly `offset`.
std::vector<LogChunk> read_log(Snapshot& db, const Run& run, std::uint64_t offset);
// The same, with the last chunk cut short so that there are at most `max_bytes`.
std::vector<LogChunk> read_log(Snapshot& db, const Run& run, std::uint64_t offset, std::uint64_t max_bytes);

}  // namespace trimus::coordinator
