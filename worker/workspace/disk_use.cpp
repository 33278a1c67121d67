#include "worker/workspace/disk_use.h"

#include <fmt/core.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>

#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/tree/scan.h"
#include "worker/workspace/cache/trees.h"

namespace trimus::worker {
namespace {

// A process may end at any moment, and then it holds nothing.
class UnnamedFiles {
 public:
  UnnamedFiles(dev_t device, const Checkpoint& checkpoint) : device_(device), checkpoint_(checkpoint) {}

  // A thread can have descriptors of its own, and can outlive the first one.
  void add_process(pid_t process) {
    pid_t previous = 0;
    for (const fs::path& entry : entries_in(fmt::format("/proc/{}/task", process))) {
      const pid_t thread = std::stoi(entry.filename());
      const auto shares = [&](int part) { return ::syscall(SYS_kcmp, previous, thread, part, 0, 0) == 0; };
      if (!shares(KCMP_FILES)) {
        for (const fs::path& link : entries_in(entry / "fd")) add_target(link);
      }
      if (!shares(KCMP_VM)) add_mappings(thread);
      previous = thread;
    }
  }

  DiskUse total() const {
    DiskUse use;
    for (const auto& [inode, size] : sizes_) use += {size, 1};
    return use;
  }

 private:
  static std::vector<fs::path> entries_in(const fs::path& directory) {
    try {
      return entries_of(directory);
    } catch (const fs::filesystem_error&) {
      return {};
    }
  }

  // False if the link cannot be followed.
  bool add_target(const fs::path& link) {
    checkpoint_();
    struct stat status{};
    if (::stat(link.c_str(), &status) != 0) return false;
    if (status.st_nlink == 0 && status.st_dev == device_) sizes_[status.st_ino] = disk_size_of(status);
    return true;
  }

  void add_mappings(pid_t thread) {
    std::ifstream maps(fmt::format("/proc/{}/maps", thread));
    for (std::string line; std::getline(maps, line);) {
      if (!line.ends_with(" (deleted)")) continue;
      std::uint64_t start = 0;
      std::uint64_t end = 0;
      unsigned major_number = 0;
      unsigned minor_number = 0;
      ino_t inode = 0;
      char separator = 0;
      std::string skipped;
      std::istringstream(line) >> std::hex >> start >> separator >> end >> skipped >> skipped >>
          major_number >> separator >> minor_number >> std::dec >> inode;
      if (!add_target(fmt::format("/proc/{}/map_files/{:x}-{:x}", thread, start, end)) &&
          makedev(major_number, minor_number) == device_)
        sizes_[inode] = std::max(sizes_[inode], end - start);
    }
  }

  const dev_t device_;
  const Checkpoint& checkpoint_;
  std::map<ino_t, std::uint64_t> sizes_;
};

}  // namespace

void add_tree(DiskUse& use, const fs::path& root, Directory::Access access, const Checkpoint& checkpoint,
              std::optional<std::string_view> passed_over) {
  walk_tree(Directory(root), access, "",
            [&](const Directory&, const std::string& parent, const Directory::Entry& entry) {
              if (parent != passed_over) use += {disk_size_of(entry.status), 1};
              checkpoint();
            });
}

DiskUse unnamed_files_of(const std::vector<Process>& processes, const fs::path& place,
                         const Checkpoint& checkpoint) {
  struct stat status{};
  checked(::stat(place.c_str(), &status), "examine", place.native());
  UnnamedFiles files(status.st_dev, checkpoint);
  for (const Process& process : processes) files.add_process(process.pid);
  return files.total();
}

}  // namespace trimus::worker
