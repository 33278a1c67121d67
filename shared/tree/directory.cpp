#include "shared/tree/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <climits>
#include <memory>

#include "shared/os/files.h"
#include "shared/os/system_error.h"

namespace trimus {
namespace {

// Names the very file that `handle` holds, whatever has become of its path.
std::string path_of(const UniqueFd& handle) { return fmt::format("/proc/self/fd/{}", handle.get()); }

struct stat status_of(const UniqueFd& handle, const std::string& name) {
  struct stat status{};
  checked(::fstat(handle.get(), &status), "examine", name);
  return status;
}

}  // namespace

Directory::Directory(const fs::path& path) : fd_(trimus::open_file(path, O_RDONLY | O_DIRECTORY)) {}

Directory::~Directory() {
  if (fd_ && mode_to_restore_) ::fchmod(fd_.get(), *mode_to_restore_);
}

std::optional<Directory> Directory::enter(const std::string& name, Access access) const {
  constexpr int kFlags = O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  UniqueFd handle(::openat(fd(), name.c_str(), O_RDONLY | kFlags));
  const bool is_readable = static_cast<bool>(handle);
  if (!handle && errno == EACCES && access != Access::leave)
    handle = UniqueFd(::openat(fd(), name.c_str(), O_PATH | kFlags));
  if (!handle && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return std::nullopt;
  checked(handle.get(), "open", name);
  if (access == Access::leave) return Directory(std::move(handle), std::nullopt);

  const mode_t mode = status_of(handle, name).st_mode & ALLPERMS;
  const mode_t needed = access == Access::take ? S_IRWXU : S_IRUSR | S_IXUSR;
  if (is_readable && (mode & needed) == needed) return Directory(std::move(handle), std::nullopt);
  const std::string path = path_of(handle);
  std::optional<mode_t> mode_to_restore;
  if ((mode & needed) != needed && (access == Access::take || ::geteuid() != 0)) {
    checked(::chmod(path.c_str(), mode | needed), "open up", name);
    if (access == Access::borrow) mode_to_restore = mode;
  }
  return Directory(UniqueFd(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "open", name)),
                   mode_to_restore);
}

std::optional<Directory::Entry> Directory::find(std::string name) const {
  Entry entry{.name = std::move(name)};
  if (::fstatat(fd(), entry.name.c_str(), &entry.status, AT_SYMLINK_NOFOLLOW) == 0) return entry;
  if (errno != ENOENT) throw_errno("examine", entry.name);
  return std::nullopt;
}

void Directory::for_each(const std::function<void(const Entry&)>& visit) const {
  const int copy = checked(::fcntl(fd(), F_DUPFD_CLOEXEC, 0), "list a directory");
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::fdopendir(copy), ::closedir);
  if (!listing) {
    const UniqueFd unused(copy);
    throw_errno("list a directory");
  }
  ::rewinddir(listing.get());
  for (;;) {
    errno = 0;
    const dirent* found = ::readdir(listing.get());
    if (found == nullptr && errno != 0) throw_errno("list a directory");
    if (found == nullptr) return;
    std::string name = found->d_name;
    if (name == "." || name == "..") continue;
    if (const std::optional<Entry> entry = find(std::move(name))) visit(*entry);
  }
}

UniqueFd Directory::open_file(const std::string& name) const {
  // Opening a pipe must not wait for a writer.
  constexpr int kFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  UniqueFd file(checked(::openat(fd(), name.c_str(), kFlags), "open", name));
  if (!S_ISREG(status_of(file, name).st_mode))
    throw std::system_error(EINVAL, std::generic_category(), name + " is not a regular file");
  return file;
}

std::string Directory::read_link(const std::string& name) const {
  std::array<char, PATH_MAX> target{};
  const ssize_t size = checked(::readlinkat(fd(), name.c_str(), target.data(), target.size()), "read", name);
  return {target.data(), static_cast<std::size_t>(size)};
}

}  // namespace trimus
