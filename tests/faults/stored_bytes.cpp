#include "tests/faults/stored_bytes.h"

#include <sstream>

namespace trimus::faults {
namespace {

// Each gives a line of words for each row.
constexpr const char* kSelectRecords =
    "SELECT id || ' ' || state || ' ' || received || ' ' || in_blob || ' ' || "
    "(SELECT COALESCE(SUM(length(data)), 0) FROM file_chunks WHERE file_id = files.id) FROM files";
constexpr const char* kSelectBlobs =
    "SELECT blob_id || ' ' || SUM(length(data)) FROM blob_pieces GROUP BY blob_id";

// Read-only, so that the next start finds the write-ahead log as the kill left it.
constexpr const char* kQuerySqlite = R"(
import sqlite3, sys
for row in sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True).execute(sys.argv[2]): print(*row))";

StoredBytes with_records(const std::string& rows) {
  StoredBytes stored;
  std::istringstream words(rows);
  FileRecord record;
  for (std::string id;
       words >> id >> record.state >> record.received >> record.is_in_blob >> record.bytes_in_rows;)
    stored.records[id] = record;
  if (!words.eof()) throw std::runtime_error("cannot read the store's records of files");
  return stored;
}

}  // namespace

StoredBytes read_stored_bytes(const fs::path& state_directory) {
  StoredBytes stored = with_records(
      test::must_run({"python3", "-c", kQuerySqlite, state_directory / "trimus.db", kSelectRecords}));
  std::error_code none_yet;
  for (const fs::directory_entry& blob :
       fs::directory_iterator(state_directory / "trimus.db-blobs", none_yet))
    stored.blobs[blob.path().filename()] = blob.file_size();
  return stored;
}

StoredBytes read_stored_bytes(const test::Database& database) {
  StoredBytes stored = with_records(database.psql(kSelectRecords));
  std::istringstream words(database.psql(kSelectBlobs));
  for (std::string id; words >> id;) words >> stored.blobs[id];
  return stored;
}

}  // namespace trimus::faults
