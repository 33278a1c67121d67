#include "coordinator/store/logs.h"

#include <fmt/core.h>

#include "coordinator/store/quotas.h"
#include "shared/model/log_limiter.h"
#include "shared/model/omission_list.h"

namespace trimus::coordinator {
namespace {

// A row costs about a hundred bytes, so a limit on bytes alone would not bound a log of tiny pieces.
constexpr std::uint64_t kMaxChunks = 4'000'000;
constexpr std::uint64_t kChunksForNotices = 10'000;
constexpr std::uint64_t kPageBytes = kMiB;
constexpr std::size_t kPageChunks = 4096;
static_assert(kPageBytes >= LogChunk::kMaxBytes, "a page must hold at least one chunk");

void insert_chunk(Transaction& db, Run& run, Stream stream, std::string_view data) {
  if (data.empty()) return;
  run.log.size += data.size();
  ++run.log.chunks;
  db.execute("INSERT INTO log_chunks (company, run_id, end_offset, stream, data) VALUES ($1, $2, $3, $4, $5)",
             run.company, run.id, run.log.size, static_cast<int>(stream), Bytes{data});
}

void cut_log(Transaction& db, Run& run, std::string_view cause) {
  run.log.cut = true;
  insert_chunk(db, run, Stream::notice, fmt::format("the log was cut at {}; the run goes on\n", cause));
}

// How much more of the stream may be stored.
std::uint64_t room_in_log(const LogExtent& log, Stream stream, std::uint64_t max_bytes) {
  std::uint64_t limit = max_bytes + LogLimiter::kRoomForNotices;
  if (stream == Stream::notice) {
    if (log.chunks >= kMaxChunks + kChunksForNotices) return 0;
    limit += LogLimiter::kRoomForNotices;
  } else if (log.cut || log.chunks >= kMaxChunks) {
    return 0;
  }
  return limit - std::min(limit, log.size);
}

// Those that end within `reach` bytes of `offset`.
std::vector<LogChunk> read_chunks(Snapshot& db, const Run& run, std::uint64_t offset, std::uint64_t reach) {
  if (offset >= run.log.size) return {};
  Rows rows = db.query(
      "SELECT end_offset, stream, data FROM log_chunks WHERE company = $1 AND run_id = $2 "
      "AND end_offset > $3 AND end_offset <= $4 ORDER BY end_offset LIMIT $5",
      run.company, run.id, offset, offset + reach, kPageChunks);
  std::vector<LogChunk> chunks;
  chunks.reserve(rows.size());
  for (Row& row : rows) {
    const auto end = row.take<std::uint64_t>();
    LogChunk chunk{.stream = static_cast<Stream>(row.take<int>()), .data = row.text()};
    if (chunk.data.size() > end - offset) chunk.data.erase(0, chunk.data.size() - (end - offset));
    chunk.offset = end - chunk.data.size();
    chunks.push_back(std::move(chunk));
  }
  return chunks;
}

}  // namespace

bool append_log(Transaction& db, Run& run, const std::vector<LogChunk>& chunks, std::uint64_t max_bytes) {
  if (!chunks.empty() && chunks.front().offset > run.log.received) return false;
  for (const LogChunk& chunk : chunks) {
    if (chunk.end() <= run.log.received) continue;
    const std::string_view fresh = std::string_view(chunk.data).substr(run.log.received - chunk.offset);
    run.log.received = chunk.end();
    const std::uint64_t room = room_in_log(run.log, chunk.stream, max_bytes);
    const bool has_most_chunks = run.log.chunks >= kMaxChunks;
    insert_chunk(db, run, chunk.stream, fresh.substr(0, room));
    if (fresh.size() <= room || run.log.cut) continue;
    cut_log(db, run,
            has_most_chunks ? fmt::format("{} pieces", kMaxChunks)
                            : format_size(max_bytes) + " (the coordinator's limits.log_size)");
  }
  return true;
}

void drop_log_for_lack_of_room(Transaction& db, Run& run, const std::vector<LogChunk>& chunks) {
  if (chunks.empty() || chunks.front().offset > run.log.received) return;
  run.log.received = std::max(run.log.received, chunks.back().end());
  if (!run.log.cut) cut_log(db, run, format_size(run.log.size) + ", for lack of room on the coordinator");
}

void note_cut_log(const Run& run, Outcome& outcome, std::uint64_t max_bytes) {
  if (!run.log.cut) return;
  if (run.log.size < max_bytes && run.log.chunks < kMaxChunks) {
    return add_omission(outcome.result, {Omission::Part::log, kStorageFull,
                                         "the log lacks its end: the coordinator had no room for it; see "
                                         "`trimus storage`"});
  }
  add_omission(outcome.result,
               {Omission::Part::log, Omission::kSizeLimit,
                "the log lacks its end: more was sent than the coordinator stores (limits.log_size)"});
}

std::optional<RunResult> with_unreported_end(std::optional<RunResult> result, const Status& status) {
  const bool was_given_up =
      status.state == State::lost || (status.failure && status.failure->reason == "restored");
  if (was_given_up && !result) {
    add_omission(result, {Omission::Part::log, Omission::kInterrupted,
                          "the log may stop short: the run was given up before it reported its end"});
  }
  return result;
}

std::vector<LogChunk> read_log(Snapshot& db, const Run& run, std::uint64_t offset) {
  return read_chunks(db, run, offset, kPageBytes);
}

std::vector<LogChunk> read_log(Snapshot& db, const Run& run, std::uint64_t offset, std::uint64_t max_bytes) {
  std::vector<LogChunk> chunks = read_chunks(db, run, offset, max_bytes + LogChunk::kMaxBytes);
  const std::uint64_t end = offset + max_bytes;
  std::erase_if(chunks, [end](const LogChunk& chunk) { return chunk.offset >= end; });
  if (!chunks.empty() && chunks.back().end() > end) chunks.back().data.resize(end - chunks.back().offset);
  return chunks;
}

std::uint64_t stream_size(Snapshot& db, const Run& run, Stream stream) {
  return db.get<std::uint64_t>(
      "SELECT CAST(COALESCE(SUM(LENGTH(data)), 0) AS BIGINT) FROM log_chunks "
      "WHERE company = $1 AND run_id = $2 AND stream = $3",
      run.company, run.id, static_cast<int>(stream));
}

std::string read_stream_start(Snapshot& db, const Run& run, Stream stream, std::uint64_t max_bytes) {
  // With kPageChunks, it bounds the memory of one query.
  constexpr std::uint64_t kWindowBytes = 2 * kMiB;
  std::string bytes;
  for (std::uint64_t offset = 0; offset < run.log.size && bytes.size() < max_bytes;) {
    const std::uint64_t window_end = offset + kWindowBytes;
    Rows rows = db.query(
        "SELECT end_offset, data FROM log_chunks WHERE company = $1 AND run_id = $2 AND stream = $3 "
        "AND end_offset > $4 AND end_offset <= $5 ORDER BY end_offset LIMIT $6",
        run.company, run.id, static_cast<int>(stream), offset, window_end, kPageChunks);
    for (Row& row : rows) {
      offset = row.take<std::uint64_t>();
      bytes += row.text();
    }
    if (rows.size() < kPageChunks) offset = window_end;
  }
  bytes.resize(std::min<std::uint64_t>(bytes.size(), max_bytes));
  return bytes;
}

}  // namespace trimus::coordinator
