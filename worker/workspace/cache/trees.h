#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stdexcept>
#include <vector>

#include "shared/tree/directory.h"
#include "worker/isolation/launcher.h"

// Work on whole trees that a run has written. Each `root` is the worker's own path.
namespace trimus::worker {

// A size limit was passed. The message names it.
class Oversize : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Calls `visit` for all beneath `directory`, whose own path is given: empty, or ending in a slash. With
// Access::take, it leaves all readable by its owner. Throws Oversize past kMaxDepth.
using Visit = std::function<void(const Directory& parent, const std::string& parents_path,
                                 const Directory::Entry& entry)>;
void walk_tree(const Directory& directory, Directory::Access access, const std::string& path,
               const Visit& visit);
void make_readable(const Directory& parent, const std::string& name, mode_t mode);

// Opens a directory that belongs to a run, which may have closed it or, if it is local, replaced it.
Directory open_own(const std::filesystem::path& path);

// Throws Oversize, naming workspaces.max_size.
void require_within(std::uint64_t size, std::uint64_t max_size);

// The disk space that it takes. Throws Oversize past `max_size`.
std::uint64_t measure_tree(const std::filesystem::path& root, std::uint64_t max_size,
                           Directory::Access access, const Checkpoint& checkpoint);

// Changes the owner of `root` and all in it.
void give_tree(const std::filesystem::path& root, const Account& owner);

// Empty if it cannot be listed.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& directory);

// Removes it, whatever its depth and modes. It stays out of other file systems.
void remove_tree(const std::filesystem::path& root);

}  // namespace trimus::worker
