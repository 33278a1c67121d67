// The store's Connection, on SQLite.
#include <SQLiteCpp/SQLiteCpp.h>
#include <fcntl.h>
#include <sqlite3.h>

#include <algorithm>
#include <map>

#include "coordinator/store/blobs.h"
#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr Engine kSqlite{
    .is_shared = false,
    .text_type = "TEXT",
    .now = "CAST((julianday('now') - 2440587.5) * 86400000 AS BIGINT)",
    .count_schemas = "SELECT COUNT(*) FROM sqlite_master WHERE name = 'schema_migrations'"};

constexpr int kBusyTimeoutMs = 5000;
constexpr int kIncrementalVacuum = 2;  // As `PRAGMA auto_vacuum` gives it.

// Writes wait behind a step of shrinking, so it is bounded both in time and in what it adds to the WAL.
constexpr std::chrono::milliseconds kShrinkingTime{50};
constexpr std::uint64_t kShrinkingRounds = 32;
constexpr const char* kShrinkingRound = "PRAGMA incremental_vacuum(64)";
// New rows would soon take so few again.
constexpr std::int64_t kFreePagesToKeep = 64;
constexpr std::uint64_t kRoomForShrinkingRound = 512 * kKiB;

constexpr std::uint64_t kPageSize = 4 * kKiB;
// Every write waits for a checkpoint, and a longer WAL has more versions of a page for one copy.
constexpr std::uint64_t kMostPagesInWal = 4000;
// More than one write deletes.
constexpr std::uint64_t kRoomForOverwriting = 256 * kMiB;

[[noreturn]] void throw_store_error(const SQLite::Exception& error, const std::string& context = {}) {
  if (error.getErrorCode() == SQLITE_FULL) throw StoreFull(context + error.what());
  throw StoreError(context + error.what());
}

// A new file only needs the setting. One that was made without it has to be rewritten, once.
void make_shrinkable(SQLite::Database& database) {
  const auto is_shrinkable = [&] {
    return database.execAndGet("PRAGMA auto_vacuum").getInt() == kIncrementalVacuum;
  };
  if (is_shrinkable()) return;
  database.exec("PRAGMA auto_vacuum = INCREMENTAL");
  try {
    if (!is_shrinkable()) database.exec("VACUUM");
  } catch (const SQLite::Exception& error) {
    log::warn("the store cannot shrink until a start has rewritten it, which failed: {}", error.what());
  }
}

void bind_value(SQLite::Statement& statement, int index, const Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    statement.bind(index, *number);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    statement.bindNoCopy(index, *text);
  } else if (const auto* bytes = std::get_if<Bytes>(&value)) {
    // A null pointer would bind NULL, not an empty blob.
    const void* data = bytes->data.empty() ? "" : bytes->data.data();
    statement.bindNoCopy(index, data, static_cast<int>(bytes->data.size()));
  } else {
    statement.bind(index);
  }
}

Row current_row(const SQLite::Statement& statement) {
  std::vector<Value> columns(static_cast<std::size_t>(statement.getColumnCount()));
  int index = 0;
  for (Value& value : columns) {
    const SQLite::Column column = statement.getColumn(index++);
    if (column.isInteger()) {
      value = std::int64_t{column.getInt64()};
    } else if (!column.isNull()) {
      value = column.getString();
    }
  }
  return Row(std::move(columns));
}

class SqliteConnection final : public Connection {
 public:
  SqliteConnection(const fs::path& file, Mode mode)
      : database_(file.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX, kBusyTimeoutMs),
        mode_(mode),
        reserve_(file) {
    if (mode == Mode::write) make_shrinkable(database_);
    // The size limit lets the WAL shrink again after a burst of logs.
    database_.exec(mode != Mode::write ? "PRAGMA query_only = ON"
                                       : "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                                         "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY; "
                                         "PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 67108864");
    // A checkpoint needs as much room again as the WAL, and the reserve has to cover that.
    if (const auto disk = mode == Mode::write ? space() : std::nullopt) {
      const std::uint64_t pages =
          std::clamp<std::uint64_t>(disk->reserve_size() / 4 / kPageSize, 1, kMostPagesInWal);
      database_.exec("PRAGMA wal_autocheckpoint = " + std::to_string(pages));
    }
  }

  const Engine& engine() const override { return kSqlite; }
  std::optional<fs::path> blob_directory() const override {
    return blob_directory_of(fs::absolute(database_.getFilename()));
  }
  void begin() override {
    space_.reset();
    run(mode_ == Mode::write ? "BEGIN IMMEDIATE" : "BEGIN", {});
  }

  Result run(std::string_view sql, const std::vector<Value>& parameters) override {
    SQLite::Statement* statement = nullptr;
    try {
      statement = &prepared(sql);
      int index = 0;
      for (const Value& value : parameters) bind_value(*statement, ++index, value);
      Result result;
      while (statement->executeStep()) result.rows.push_back(current_row(*statement));
      result.changed = statement->getChanges();
      statement->reset();
      return result;
    } catch (const SQLite::Exception& error) {
      if (statement != nullptr) statement->tryReset();
      throw_store_error(error);
    }
  }

  bool release_space() override {
    try {
      if (free_pages() > kFreePagesToKeep) reserve_.spend();
      // Behind a long reader, such as a backup, moving pages would only grow the WAL.
      if (!empty_wal() || free_pages() <= kFreePagesToKeep) {
        reserve_.refill();
        return false;
      }
      const auto disk = space();
      const std::uint64_t rounds =
          disk ? std::clamp<std::uint64_t>(disk->free / kRoomForShrinkingRound, 1, kShrinkingRounds)
               : kShrinkingRounds;
      const Deadline deadline = Clock::now() + kShrinkingTime;
      begin();
      for (std::uint64_t round = 0; round < rounds && free_pages() > 0; ++round) {
        database_.exec(kShrinkingRound);
        if (Clock::now() >= deadline) break;
      }
      run("COMMIT", {});
      return true;
    } catch (const SQLite::Exception& error) {
      throw_store_error(error);
    }
  }

  // A transaction takes room only at its end, so it needs one look.
  std::optional<DiskSpace> disk_space() const override {
    if (!space_ || ::sqlite3_get_autocommit(database_.getHandle()) != 0) space_ = space();
    return space_;
  }

  void use_reserve() override {
    reserve_.spend();
    space_.reset();
    // Overwriting what is deleted puts as many bytes in the WAL. Shrinking soon cuts them off instead.
    const auto disk = space();
    const bool is_short = disk && disk->free < kRoomForOverwriting;
    database_.tryExec(is_short ? "PRAGMA secure_delete = FAST" : "PRAGMA secure_delete = ON");
  }

 private:
  std::optional<DiskSpace> space() const {
    const DiskSpace disk = reserve_.space();
    return disk.total > 0 ? std::optional(disk) : std::nullopt;
  }

  std::int64_t free_pages() { return Snapshot(*this).number("PRAGMA freelist_count"); }

  // Only this cuts either file short. False if a reader stood in the way.
  bool empty_wal() {
    database_.setBusyTimeout(static_cast<int>(kShrinkingTime.count()));
    const int status = database_.tryExec("PRAGMA wal_checkpoint(TRUNCATE)");
    database_.setBusyTimeout(kBusyTimeoutMs);
    if (status != SQLITE_OK) throw SQLite::Exception(::sqlite3_errstr(status), status);
    std::error_code absent;
    return fs::file_size(database_.getFilename() + "-wal", absent) == 0;
  }

  SQLite::Statement& prepared(std::string_view sql) {
    if (const auto found = statements_.find(sql); found != statements_.end()) return found->second;
    // To SQLite, $2 is a name, numbered by where it first appears. ?2 is a position.
    std::string text(sql);
    std::ranges::replace(text, '$', '?');
    return statements_.try_emplace(std::string(sql), database_, text).first->second;
  }

  SQLite::Database database_;
  Mode mode_;
  DiskReserve reserve_;
  mutable std::optional<DiskSpace> space_;
  std::map<std::string, SQLite::Statement, std::less<>> statements_;
};

}  // namespace

std::unique_ptr<Connection> open_sqlite(const fs::path& file, Connection::Mode mode) {
  // Counting memory takes one lock, for all connections, at each allocation. Too late a call does nothing.
  [[maybe_unused]] static const int configured = ::sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  // A start makes the WAL, its index and some files beside the store.
  if (mode == Connection::Mode::write) DiskReserve(file).spend();
  if (mode == Connection::Mode::write && !fs::exists(file)) {
    // SQLite would make it readable by all. Its other files take this one's mode.
    open_file(file, O_WRONLY | O_CREAT, 0600);
    sync_directory(file.parent_path());
  }
  try {
    return std::make_unique<SqliteConnection>(file, mode);
  } catch (const SQLite::Exception& error) {
    throw_store_error(error, "cannot open the store " + file.string() + ": ");
  }
}

void copy_sqlite(const fs::path& file, const fs::path& copy) {
  open_file(copy, O_WRONLY | O_CREAT | O_EXCL, 0600);
  try {
    const SQLite::Database source(file.string(), SQLite::OPEN_READWRITE, kBusyTimeoutMs);
    SQLite::Statement vacuum(source, "VACUUM INTO ?");
    vacuum.bind(1, fs::absolute(copy).string());
    vacuum.exec();
    // The copy takes rows and indexes as they are, so a fault in the store would be in it too.
    const std::string verdict =
        SQLite::Database(copy.string()).execAndGet("PRAGMA integrity_check(1)").getString();
    if (verdict != "ok") throw StoreError("the store " + file.string() + " is damaged: " + verdict);
  } catch (const SQLite::Exception& error) {
    throw_store_error(error, "cannot copy the store " + file.string() + " to " + copy.string() + ": ");
  }
}

}  // namespace trimus::coordinator
