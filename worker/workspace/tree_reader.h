#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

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
  // Gives `take` a file's bytes, and then what they expand to if they are compressed; or a link's target.
  // Throws for anything else.
  void read(const std::string& path, const std::function<void(std::string_view)>& take);

 private:
  const Directory* try_to_open(const std::string& path);

  const Directory& root_;
  std::string open_path_;
  std::optional<Directory> open_;
  std::string buffer_;
};

}  // namespace trimus::worker
