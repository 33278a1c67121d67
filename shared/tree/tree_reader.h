#pragma once

#include <list>
#include <optional>
#include <string>

#include "shared/archive/expand.h"
#include "shared/tree/directory.h"

namespace trimus {

// Of "a/b/c" these are "a/b/" and "c". Of "c" they are "" and "c".
inline std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }
inline std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// Reaches what is in a hostile tree by its path, as Directory does by its name. It keeps the last directory
// open, so paths are best taken in order.
class TreeReader {
 public:
  // `root` must outlive it. One who moves no directory meanwhile can have it keep some of those above the
  // last.
  explicit TreeReader(const Directory& root, Directory::Access access = Directory::Access::take,
                      std::size_t kept_above = 0)
      : root_(root), access_(access), kept_above_(kept_above) {}

  // `path` is empty, or ends in a slash. The result is good until the next call. Throws if it is no
  // directory.
  const Directory& open(const std::string& path);
  // The same, but null if it is no directory.
  const Directory* try_to_open(const std::string& path);
  std::optional<Directory::Entry> find(const std::string& path);
  // Throws if it is not a regular file.
  UniqueFd open_file(const std::string& path);
  std::string read_link(const std::string& path);
  // Gives `take` a link's target, or a file's bytes and all that is packed in them. False if some of that
  // cannot be expanded. Throws for anything else.
  bool read(const std::string& path, const archive::PieceSink& take);

 private:
  const Directory& root_;
  const Directory::Access access_;
  const std::size_t kept_above_;
  std::list<std::pair<std::string, Directory>> open_;  // By their paths. Each lies in the one before.
};

}  // namespace trimus
