#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "shared/tree/directory.h"
#include "worker/isolation/processes.h"

namespace trimus::worker {

struct DiskUse {
  std::uint64_t bytes = 0;
  std::uint64_t inodes = 0;

  DiskUse& operator+=(const DiskUse& more) {
    bytes += more.bytes;
    inodes += more.inodes;
    return *this;
  }
};

inline std::uint64_t excess(std::uint64_t amount, std::uint64_t over) {
  return amount > over ? amount - over : 0;
}

// Within a run's directory. It holds links to what the cache counts, and the run cannot write there.
inline constexpr std::string_view kLinkedPacks = "objects/pack/";

// Adds to `use` as it goes, so that it has what was found if this throws, as walk_tree() does.
void add_tree(DiskUse& use, const std::filesystem::path& root, Directory::Access access,
              const Checkpoint& checkpoint, std::optional<std::string_view> passed_over = {});

// The files on the file system of `place` that have no name, and that the processes hold open or mapped. A
// worker that is not root cannot learn the size of one that is only mapped, and counts the mapped part.
DiskUse unnamed_files_of(const std::vector<Process>& processes, const std::filesystem::path& place,
                         const Checkpoint& checkpoint);

}  // namespace trimus::worker
