#pragma once

#include "coordinator/store/tasks.h"
#include "shared/model/log_chunk.h"

namespace trimus::coordinator {

// Stores the bytes of contiguous `chunks` that are new, and advances `run.log` for the caller to save.
// Returns false, having stored nothing, if the chunks would leave a gap. Senders keep their output within
// `max_bytes` themselves, with a LogLimiter. The log of one that overruns is cut with a marker: its later
// notices are still stored, within a bound, and the rest is counted as received but dropped.
bool append_log(Transaction& db, Run& run, const std::vector<LogChunk>& chunks, std::uint64_t max_bytes);

// Counts the chunks as received, unless they would leave a gap, and cuts the log where it is.
void drop_log_for_lack_of_room(Transaction& db, Run& run, const std::vector<LogChunk>& chunks);

// Adds to the run's outcome that its log was cut, if it was.
void note_cut_log(const Run& run, Outcome& outcome, std::uint64_t max_bytes);
// A run that was given up has not reported, so its log may stop short. This adds that to its result for a
// reader. It is not stored, since the run may yet report.
std::optional<RunResult> with_unreported_end(std::optional<RunResult> result, const Status& status);

// About a mebibyte of the log, from exactly `offset`.
std::vector<LogChunk> read_log(Snapshot& db, const Run& run, std::uint64_t offset);
// The same, with the last chunk cut short so that there are at most `max_bytes`.
std::vector<LogChunk> read_log(Snapshot& db, const Run& run, std::uint64_t offset, std::uint64_t max_bytes);

// One stream of a run's log. The bytes of the others stay in the database, however many they are.
std::uint64_t stream_size(Snapshot& db, const Run& run, Stream stream);
std::string read_stream_start(Snapshot& db, const Run& run, Stream stream, std::uint64_t max_bytes);

}  // namespace trimus::coordinator
