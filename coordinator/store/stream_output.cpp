#include "coordinator/store/stream_output.h"

#include <algorithm>

namespace trimus::coordinator {

std::uint64_t stream_size(Snapshot& db, const Run& run, Stream stream) {
  return static_cast<std::uint64_t>(
      db.number("SELECT CAST(COALESCE(SUM(LENGTH(data)), 0) AS BIGINT) FROM log_chunks "
                "WHERE company = $1 AND run_id = $2 AND stream = $3",
                run.company, run.id, static_cast<int>(stream)));
}

std::string read_stream_start(Snapshot& db, const Run& run, Stream stream, std::uint64_t max_bytes) {
  // Together they bound the memory of one query.
  constexpr std::uint64_t kWindowBytes = 2 * kMiB;
  constexpr std::size_t kWindowChunks = 4096;
  std::string bytes;
  for (std::uint64_t offset = 0; offset < run.log.size && bytes.size() < max_bytes;) {
    const std::uint64_t window_end = offset + kWindowBytes;
    Rows rows = db.query(
        "SELECT end_offset, data FROM log_chunks WHERE company = $1 AND run_id = $2 AND stream = $3 "
        "AND end_offset > $4 AND end_offset <= $5 ORDER BY end_offset LIMIT $6",
        run.company, run.id, static_cast<int>(stream), offset, window_end, kWindowChunks);
    for (Row& row : rows) {
      offset = row.take<std::uint64_t>();
      bytes += row.text();
    }
    if (rows.size() < kWindowChunks) offset = window_end;
  }
  bytes.resize(std::min<std::uint64_t>(bytes.size(), max_bytes));
  return bytes;
}

}  // namespace trimus::coordinator
