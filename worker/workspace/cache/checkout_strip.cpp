// Takes a run's work out of a checkout, and puts it back for a reply.
//
// The directory of kept work holds what was moved, under numbers, and a list of paths: first each one that
// was moved, in the order of the numbers, then an empty one, then each that was deleted.
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "shared/tree/tree_reader.h"
#include "worker/workspace/cache/checkout.h"

namespace trimus::worker {
namespace {

constexpr const char* kList = "list";

// All but its mode that a directory's owner can set on it, and that a later run could notice.
std::string marks_of(const Directory& directory) {
  int flags = 0;
  ::ioctl(directory.fd(), FS_IOC_GETFLAGS, &flags);
  fsxattr extended{};
  ::ioctl(directory.fd(), FS_IOC_FSGETXATTR, &extended);
  constexpr int kSetByTheKernel = FS_INDEX_FL | FS_EXTENT_FL | FS_INLINE_DATA_FL;
  std::array<char, 256> names{};
  const ssize_t size = ::flistxattr(directory.fd(), names.data(), names.size());
  return std::to_string(flags & ~kSetByTheKernel) + ' ' + std::to_string(extended.fsx_projid) + ' ' +
         (size < 0 ? std::to_string(errno) : std::string(names.data(), static_cast<std::size_t>(size)));
}

// The topmost of some paths that come in order.
class Subtrees {
 public:
  bool covers(const std::string& path) const {
    for (std::size_t end = path.find('/'); end != std::string::npos && !paths_.empty();
         end = path.find('/', end + 1)) {
      if (std::ranges::binary_search(paths_, std::string_view(path).substr(0, end), std::less<>()))
        return true;
    }
    return false;
  }
  void add(const std::string& path) { paths_.push_back(path); }
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::vector<std::string> paths_;
};

}  // namespace

bool Checkout::strip(const fs::path& root, const Survey& survey, const fs::path& kept) {
  const Directory top(root);
  make_private_directory(kept);
  const Directory store(kept);
  const std::string usual_marks = marks_of(store);
  if (marks_of(top) != usual_marks) return false;

  TreeReader tree(top);
  Subtrees moved;
  disk_size_ = 0;
  std::vector<bool> is_intact(known_.size());
  for (const Scanned& entry : survey.entries) {
    if (moved.covers(entry.path)) continue;
    const Known* known = find(entry.path);
    if (known != nullptr && known->stamp == entry.stamp) {
      is_intact[hint_] = true;
    } else if (known != nullptr && entry.is_entered && known->stamp.inode == entry.stamp.inode &&
               known->stamp.mode == entry.stamp.mode &&
               marks_of(tree.open(entry.path + '/')) == usual_marks) {
      is_intact[hint_] = true;
      known_[hint_].stamp = {};  // For sync() to set its time again.
    } else {
      moved.add(entry.path);
      continue;
    }
    disk_size_ += entry.disk_size;
  }
  Subtrees deleted;
  for (std::size_t index = 0; index < known_.size(); ++index) {
    const std::string& path = known_[index].entry.path;
    if (!is_intact[index] && !moved.covers(path) && !deleted.covers(path) &&
        !std::ranges::binary_search(moved.paths(), path))
      deleted.add(path);
  }

  std::string list;
  for (const std::string& path : moved.paths()) list += path + '\0';
  list += '\0';
  for (const std::string& path : deleted.paths()) list += path + '\0';
  write_all(open_file(kept / "unfinished", O_WRONLY | O_CREAT | O_EXCL).get(), list);
  fs::rename(kept / "unfinished", kept / kList);
  for (std::size_t number = 0; const std::string& path : moved.paths()) {
    const std::string parent = parent_of(path);
    checked(::renameat(tree.open(parent).fd(), name_of(path).c_str(), store.fd(),
                       std::to_string(number++).c_str()),
            "move", path);
    // A file that was changed in place had left its directory as it was.
    if (!parent.empty() && find(parent.substr(0, parent.size() - 1)) != nullptr) known_[hint_].stamp = {};
  }
  checked(::fchmod(top.fd(), 0700), "close the workspace");
  std::erase_if(known_, [&](const Known& known) {
    return !is_intact[static_cast<std::size_t>(&known - known_.data())];
  });
  return true;
}

void Checkout::restore(const fs::path& root, const fs::path& kept) {
  if (fs::exists(kept / kList)) {
    const Directory top(root);
    const Directory store(kept);
    TreeReader tree(top);
    bool is_deleted = false;
    for (std::size_t number = 0;
         const std::string& path : split(read_file(kept / kList, SIZE_MAX / 2), '\0')) {
      const std::string name = std::to_string(number++);
      is_deleted = is_deleted || path.empty();
      if (path.empty() || (!is_deleted && !store.find(name))) continue;
      // What is in the way leaves with `kept`.
      if (tree.find(path))
        checked(::renameat(tree.open(parent_of(path)).fd(), name_of(path).c_str(), store.fd(),
                           ("old-" + name).c_str()),
                "move", path);
      if (!is_deleted)
        checked(::renameat(store.fd(), name.c_str(), tree.open(parent_of(path)).fd(), name_of(path).c_str()),
                "put back", path);
    }
    fs::remove(kept / kList);
  }
  remove_tree(kept);
}

}  // namespace trimus::worker
