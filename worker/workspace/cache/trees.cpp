#include "worker/workspace/cache/trees.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "shared/text/units.h"
#include "shared/tree/scan.h"

namespace trimus::worker {
namespace {

using Access = Directory::Access;
using Entry = Directory::Entry;

constexpr int kRemovalDepth = 32;

class Remover {
 public:
  explicit Remover(const std::filesystem::path& root) : root_(root) {
    checked(::fstat(root_.fd(), &root_status_), "examine", root.native());
  }

  void empty_root() {
    while (std::exchange(has_lifted_, false)) empty(root_, 0);
  }

 private:
  void empty(const Directory& directory, int depth) {
    directory.for_each([&](const Entry& entry) {
      const char* name = entry.name.c_str();
      if (entry.is_directory() && entry.status.st_dev == root_status_.st_dev) {
        const auto child = directory.enter(entry.name, Access::take);
        if (depth == kRemovalDepth) {
          lift(directory, entry.name);
          return;
        }
        if (child) empty(*child, depth + 1);
      }
      if (::unlinkat(directory.fd(), name, entry.is_directory() ? AT_REMOVEDIR : 0) != 0 && errno != ENOENT) {
        throw_errno("remove", entry.name);
      }
    });
  }

  // What lies too deep is moved to the top, for the next pass.
  void lift(const Directory& parent, const std::string& name) {
    const std::string new_name = to_hex(random_bytes(16));
    checked(::renameat(parent.fd(), name.c_str(), root_.fd(), new_name.c_str()), "move", name);
    has_lifted_ = true;
  }

  const Directory root_;
  struct stat root_status_{};
  bool has_lifted_ = true;
};

}  // namespace

void walk_tree(const Directory& directory, Access access, const std::string& path, const Visit& visit) {
  if (std::ranges::count(path, '/') > kMaxDepth) {
    throw Oversize(fmt::format(
        "the workspace nests directories more than {} deep, which is too deep to be measured against "
        "workspaces.max_size",
        kMaxDepth));
  }
  directory.for_each([&](const Entry& entry) {
    if (access == Access::take && entry.is_file() && (entry.status.st_mode & S_IRUSR) == 0)
      make_readable(directory, entry.name, entry.status.st_mode);
    visit(directory, path, entry);
    if (!entry.is_directory()) return;
    if (const auto child = directory.enter(entry.name, access))
      walk_tree(*child, access, path + entry.name + '/', visit);
  });
}

void make_readable(const Directory& parent, const std::string& name, mode_t mode) {
  checked(::fchmodat(parent.fd(), name.c_str(), (mode & ACCESSPERMS) | S_IRUSR, AT_SYMLINK_NOFOLLOW),
          "open up", name);
}

Directory open_own(const std::filesystem::path& path) {
  std::optional<Directory> directory = Directory(path.parent_path()).enter(path.filename(), Access::take);
  if (!directory) throw std::runtime_error("the run removed its workspace");
  return std::move(*directory);
}

std::uint64_t measure_tree(const std::filesystem::path& root, std::uint64_t max_size, Access access,
                           const Checkpoint& checkpoint) {
  std::uint64_t size = 0;
  walk_tree(Directory(root), access, "", [&](const Directory&, const std::string&, const Entry& entry) {
    checkpoint();
    size += disk_size_of(entry.status);
    require_within(size, max_size);
  });
  return size;
}

void require_within(std::uint64_t size, std::uint64_t max_size) {
  if (size <= max_size) return;
  throw Oversize(
      fmt::format("the workspace grew past {} (workspaces.max_size in worker.toml)", format_size(max_size)));
}

void give_tree(const std::filesystem::path& root, const Account& owner) {
  const Directory directory(root);
  walk_tree(
      directory, Access::borrow, "", [&](const Directory& parent, const std::string&, const Entry& entry) {
        // Even a change to the same owner would make the file look changed.
        if (entry.status.st_uid == owner.user && entry.status.st_gid == owner.group) return;
        checked(::fchownat(parent.fd(), entry.name.c_str(), owner.user, owner.group, AT_SYMLINK_NOFOLLOW),
                "change the owner of", entry.name);
      });
  checked(::fchown(directory.fd(), owner.user, owner.group), "change the owner of", root.native());
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& directory) {
  std::error_code unreadable;
  return {std::filesystem::directory_iterator(directory, unreadable), std::filesystem::directory_iterator()};
}

void remove_tree(const std::filesystem::path& root) {
  if (std::filesystem::is_directory(std::filesystem::symlink_status(root))) Remover(root).empty_root();
  std::filesystem::remove(root);
}

}  // namespace trimus::worker
