#pragma once

#include "coordinator/store/files.h"

// What retention does to stored files. Each call is one short step, and returns whether to call again.
namespace trimus::coordinator {

class Store;

// Discards what find_unwanted_files finds, and deletes what has been discarded. The bytes of a blob go before
// anything is written, so this makes room on a full disk.
bool delete_unwanted_files(Store& store, Timestamp cutoff);

// Removes blobs that have no record. A crash or a restore can leave one, and so can a part that arrives while
// its file is deleted.
class StrayBlobs {
 public:
  explicit StrayBlobs(Store& store) : store_(store) {}
  // Looks through them at the first call, and then once a day.
  bool remove_some(Deadline now);

 private:
  Store& store_;
  Deadline next_look_ = Deadline::min();
  std::vector<std::string> unchecked_;
};

// Moves large files that an earlier release kept in rows into blobs. It takes one at a time, so the disk
// needs room for only one of them twice. A file can be read throughout.
class LargeFileMover {
 public:
  explicit LargeFileMover(Store& store) : store_(store) {}
  bool move_some();

 private:
  // False if the file's rows have gone.
  bool copy_some(StoredFile& file);

  Store& store_;
  std::string last_id_;  // Of the files that it has finished with.
  std::optional<StoredFile> file_;
  std::uint64_t copied_ = 0;
  bool is_done_ = false;
};

}  // namespace trimus::coordinator
