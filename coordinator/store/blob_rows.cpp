// Blobs as rows of PostgreSQL, one for each append. A row never changes, and each call is one statement. So
// coordinators need no lock to agree on a blob's bytes, and one that freezes holds up no other.
#include <condition_variable>
#include <mutex>

#include "coordinator/store/blobs.h"
#include "coordinator/store/writer.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kBlobConnections = 4;
constexpr std::int64_t kPiecesInOneRemoval = 4;

class BlobRows : public Blobs {
 public:
  std::optional<std::uint64_t> append(const std::string& id, std::uint64_t offset,
                                      std::string_view bytes) override {
    const Connection::Result inserted = run(
        "INSERT INTO blob_pieces (blob_id, start_offset, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        {id, to_value(offset), Bytes{bytes}});
    if (inserted.changed > 0) return std::nullopt;
    Rows rows =
        run("SELECT start_offset + length(data) FROM blob_pieces WHERE blob_id = $1 AND start_offset = $2",
            {id, to_value(offset)})
            .rows;
    if (rows.empty()) throw StoreError("the file " + id + " was deleted while it arrived");
    return rows.front().take<std::uint64_t>();
  }

  // Each append has been committed, or will be with the caller's transaction.
  void sync(const std::string& /*id*/) override {}

  std::string read(const std::string& id, std::uint64_t offset, std::size_t most) override {
    Rows rows = run("SELECT substr(data, CAST(LEAST($2 - start_offset, length(data)) + 1 AS INTEGER), "
                    "CAST($3 AS INTEGER)) FROM blob_pieces WHERE blob_id = $1 AND start_offset <= $2 "
                    "ORDER BY start_offset DESC LIMIT 1",
                    {id, to_value(offset), to_value(most)})
                    .rows;
    return rows.empty() ? std::string() : rows.front().text();
  }

  Removal remove(const std::string& id) override {
    const Connection::Result deleted =
        run("DELETE FROM blob_pieces WHERE blob_id = $1 AND start_offset IN "
            "(SELECT start_offset FROM blob_pieces WHERE blob_id = $1 ORDER BY start_offset DESC LIMIT $2)",
            {id, kPiecesInOneRemoval});
    return deleted.changed < kPiecesInOneRemoval ? Removal::done : Removal::unfinished;
  }

  std::vector<std::string> list() override {
    Rows rows = run("SELECT DISTINCT blob_id FROM blob_pieces", {}).rows;
    std::vector<std::string> ids;
    ids.reserve(rows.size());
    for (Row& row : rows) ids.push_back(row.text());
    return ids;
  }

  std::optional<std::uint64_t> available_bytes() override { return std::nullopt; }

 private:
  virtual Connection::Result run(std::string_view sql, const std::vector<Value>& parameters) = 0;
};

class BlobRowsInTransaction final : public BlobRows {
 public:
  explicit BlobRowsInTransaction(Connection& connection) : connection_(connection) {}

 private:
  Connection::Result run(std::string_view sql, const std::vector<Value>& parameters) override {
    return connection_.run(sql, parameters);
  }

  Connection& connection_;
};

class PooledBlobRows final : public BlobRows {
 public:
  explicit PooledBlobRows(Connect connect) : connect_(std::move(connect)) {}

 private:
  Connection::Result run(std::string_view sql, const std::vector<Value>& parameters) override {
    std::unique_ptr<Connection> connection = borrow();
    try {
      if (!connection) connection = connect_(Connection::Mode::autocommit);
      connection->begin();
      Connection::Result result = connection->run(sql, parameters);
      give_back(std::move(connection));
      return result;
    } catch (const StoreError& failure) {
      log_failure("use the files of", failure);
      give_back(nullptr);
      throw;
    } catch (...) {
      give_back(nullptr);
      throw;
    }
  }

  std::unique_ptr<Connection> borrow() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return !idle_.empty(); });
    std::unique_ptr<Connection> connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  void give_back(std::unique_ptr<Connection> connection) {
    const std::lock_guard lock(mutex_);
    // Those that are open are used first, since the server may have no room for another.
    const auto place = connection ? idle_.end() : idle_.begin();
    idle_.insert(place, std::move(connection));
    returned_.notify_one();
  }

  const Connect connect_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Connection>> idle_{kBlobConnections};  // Null until it is connected.
};

}  // namespace

std::unique_ptr<Blobs> blobs_in_database(Connect connect) {
  return std::make_unique<PooledBlobRows>(std::move(connect));
}

std::unique_ptr<Blobs> blobs_of(Connection& connection) {
  if (auto directory = connection.blob_directory()) return blobs_in_directory(std::move(*directory));
  return std::make_unique<BlobRowsInTransaction>(connection);
}

}  // namespace trimus::coordinator
