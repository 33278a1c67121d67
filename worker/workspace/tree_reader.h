#pragma once

#include <optional>
#include <string>

#include "shared/archive/expand.h"
#include "worker/workspace/directory.h"

namespace trimus::worker {

// Reaches what is in a hostile tree by its path, as Directory does by its name. It keeps the last directory
// open, so paths are best taken in order.
class TreeReader {
 public:
  // `root` must outlive it.
  explicit TreeReader(const Directory& root) : root_(root) {}

  // `path` is empty, or ends in a slash. The result is good until the next call. Throws if it is no
  // directory.
  const Directory& open(const std::string& path);
  std::optional<Directory::Entry> find(const std::string& path);
  // Throws if it is not a regular file.
  UniqueFd open_file(const std::string& path);
  // Gives `take` a link's target, or a file's bytes and all that is packed in them. False if some of that
  // cannot be expanded. Throws for anything else.
  bool read(const std::string& path, const archive::PieceSink& take);

 private:
  const Directory* try_to_open(const std::string& path);

  const Directory& root_;
  std::string open_path_;
  std::optional<Directory> open_;
};

}  // namespace trimus::worker
