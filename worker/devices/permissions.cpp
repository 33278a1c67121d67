#include "worker/devices/permissions.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <functional>
#include <utility>

#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/tree/directory.h"
#include "worker/isolation/sandbox_account.h"

namespace trimus::worker {
namespace {

constexpr int kDeepest = 64;

bool is_roots_since(const UniqueFd& handle, const timespec& since) {
  struct statx file{};
  if (::statx(handle.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &file) != 0) return false;
  using Time = std::pair<std::int64_t, std::int64_t>;
  // A second link may lie outside the volume.
  return file.stx_uid == 0 && (S_ISDIR(file.stx_mode) || file.stx_nlink == 1) &&
         (file.stx_mask & STATX_BTIME) != 0 &&
         Time(file.stx_btime.tv_sec, file.stx_btime.tv_nsec) >= Time(since.tv_sec, since.tv_nsec);
}

using Candidate = std::function<bool(const struct stat& file)>;
using Give = std::function<void(const UniqueFd& handle, const std::string& name)>;

// Another run may be changing the volume, so `give` gets each candidate held open, and must judge it again.
void hand_over(const Directory& directory, const Candidate& is_candidate, const Give& give, int depth = 0) {
  directory.for_each([&](const Directory::Entry& entry) {
    if (is_candidate(entry.status)) {
      const UniqueFd handle(::openat(directory.fd(), entry.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
      if (handle) give(handle, entry.name);
    }
    if (!entry.is_directory() || depth == kDeepest) return;
    if (const auto inner = directory.enter(entry.name)) hand_over(*inner, is_candidate, give, depth + 1);
  });
}

void change_owner(const UniqueFd& handle, const std::string& name, const Account& owner) {
  checked(::fchownat(handle.get(), "", owner.user, owner.group, AT_EMPTY_PATH), "hand over", name);
}

}  // namespace

bool confined_runs_may(int rights, const std::filesystem::path& path, const std::optional<Account>& account) {
  // For root too this finds a read-only file system.
  if (::access(path.c_str(), rights) != 0) return false;
  return !account || mode_grants(rights, path, *account) ||
         ::getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0;
}

timespec file_clock_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now;
}

void hand_over_new_files(const std::filesystem::path& directory, const timespec& since,
                         const Account& account) {
  hand_over(
      Directory(directory),
      [&](const struct stat& file) { return file.st_uid == 0 && file.st_ctim.tv_sec >= since.tv_sec; },
      [&](const UniqueFd& handle, const std::string& name) {
        if (is_roots_since(handle, since)) change_owner(handle, name, account);
      });
}

void hand_over_files_of(const std::filesystem::path& directory, const Account& former,
                        const Account& account) {
  const Candidate is_formers = [&](const struct stat& file) { return file.st_uid == former.user; };
  const Give give = [&](const UniqueFd& handle, const std::string& name) {
    struct stat file{};
    checked(::fstat(handle.get(), &file), "examine", name);
    if (!is_formers(file)) return;
    change_owner(handle, name, {account.user, file.st_gid == former.group ? account.group : file.st_gid});
  };
  hand_over(Directory(directory), is_formers, give);
  give(open_file(directory, O_PATH), directory.native());
}

}  // namespace trimus::worker
