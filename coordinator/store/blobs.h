#pragma once

#include "coordinator/store/sql.h"
#include "shared/os/files.h"

namespace trimus::coordinator {

// The bytes of large files, which do not pass through the store's writer. A blob has the id of its row in
// `files`. The row is made first and deleted last, and it counts only bytes that have been synced.
//
// Every failure is a StoreError.
class Blobs {
 public:
  enum class Removal { done, unfinished, postponed };

  virtual ~Blobs() = default;

  // `offset` is 0, or where an earlier append ended. If another process has already appended there, nothing
  // is written, and this returns where that append ended. Within a process, one thread at a time may append
  // to a blob.
  virtual std::optional<std::uint64_t> append(const std::string& id, std::uint64_t offset,
                                              std::string_view bytes) = 0;
  // Returns once all that was appended is on disk.
  virtual void sync(const std::string& id) = 0;
  // From `offset` on, at least one byte and at most `most`. Empty at the end, or if there is no such blob.
  virtual std::string read(const std::string& id, std::uint64_t offset, std::size_t most) = 0;
  // Does a bounded amount of work. It is postponed while there is a BlobHold.
  virtual Removal remove(const std::string& id) = 0;
  virtual std::vector<std::string> list() = 0;
  // Of the disk that they are on. Nothing if that is a database server's.
  virtual std::optional<std::uint64_t> available_bytes() = 0;
};

// Where a SQLite store keeps its blobs, a file each. The first append makes the directory.
inline fs::path blob_directory_of(const fs::path& sqlite_file) { return sqlite_file.native() + "-blobs"; }
std::unique_ptr<Blobs> blobs_in_directory(fs::path directory);

// While this lives, no process removes a blob from the directory.
class BlobHold {
 public:
  explicit BlobHold(const fs::path& directory);

 private:
  UniqueFd lock_;
};

// Blobs as rows, through a few connections of their own, which are made when first needed. Any thread may
// call it.
std::unique_ptr<Blobs> blobs_in_database(Connect connect);

// The blobs of the connection's store, for its thread. Rows are read and written in its transaction.
std::unique_ptr<Blobs> blobs_of(Connection& connection);

}  // namespace trimus::coordinator
