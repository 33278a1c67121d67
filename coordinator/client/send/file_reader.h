#pragma once

#include <functional>
#include <optional>

#include "coordinator/client/send/working_tree.h"
#include "shared/layer/layer.h"
#include "shared/tree/tree_reader.h"

namespace trimus::cli {

// Whether a write to a file with this ctime must give it another one. `now` is the kernel's coarse clock,
// from which file systems take their times. Both are in nanoseconds.
bool is_past_tick(std::int64_t ctime, std::int64_t now);

// Hashes and searches a tree's files in one pass, so that what is sent is what was searched. Each thread
// needs its own.
class FileReader {
 public:
  using Content = std::function<void(const layer::Sink&)>;
  // Takes content as layer::Writer::add() does, and gives its id.
  using Store = std::function<layer::ObjectId(std::uint64_t size, const Content&)>;

  // `root` and `own` must outlive it.
  FileReader(const Directory& root, const OwnCredentials& own)
      : reader_(root, Directory::Access::leave), own_(own) {}

  // Sets all that `file` says but its path. Throws std::runtime_error if it shrinks meanwhile.
  void read(WorkingTree::File& file, const Store& store);

 private:
  void read_regular(const Directory& directory, WorkingTree::File& file, const Store& store);
  bool keeps_times(int file, dev_t device);

  TreeReader reader_;
  const OwnCredentials& own_;
  std::optional<dev_t> device_;
  bool device_keeps_times_ = false;
};

}  // namespace trimus::cli
