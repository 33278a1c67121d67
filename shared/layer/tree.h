#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/layer/object_id.h"

namespace trimus::layer {

// Stored layers hold these numbers. A `submodule` is found only in a commit: in a workspace it is its files.
enum class Kind : std::uint8_t { absent, file, executable, link, directory, submodule };

// Nothing for a pipe, socket or device.
std::optional<Kind> kind_of(mode_t mode);
// As in "100644". Throws InvalidInput.
Kind parse_git_mode(std::string_view mode);
std::string_view git_mode_of(Kind kind);

// What stands at a path. A link's content is its target.
struct Version {
  Kind kind = Kind::absent;
  ObjectId id;
  std::uint64_t size = 0;

  bool has_content() const { return kind == Kind::file || kind == Kind::executable || kind == Kind::link; }
  bool operator==(const Version&) const = default;
};

struct Entry {
  std::string path;
  Version version;
  std::int64_t mtime = 0;  // In nanoseconds. Only layers that a worker makes for itself have times.

  bool operator==(const Entry&) const = default;
};

// Entries in the order of their paths' bytes. A *whole* tree lists every directory, and nothing that is
// absent. A *difference* lists the paths that differ, and what is deleted as absent, a deleted directory's
// content too.
using Tree = std::vector<Entry>;

// Absent if it is not listed.
Version find(const Tree& tree, std::string_view path);
// What turns one whole tree into another.
Tree difference(const Tree& from, const Tree& to);
// Throws InvalidInput if the result is not a whole tree.
Tree overlay(const Tree& whole, const Tree& changes);
// Sorts the entries, and adds the directories that they imply. Of two with one path, the later stands. Throws
// InvalidInput if one lies beneath a file or link.
Tree make_whole(Tree entries);

// The bytes of its files together.
std::uint64_t size_of(const Tree& tree);

// Why no layer may hold this path, if that is so: it is not plain and relative, or it has a `.git` in it.
std::optional<std::string_view> objection_to(std::string_view path);

}  // namespace trimus::layer
