#include "worker/isolation/init/mode_guard.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <atomic>
#include <cerrno>
#include <span>
#include <string>

#include "worker/isolation/init/calling_thread.h"
#include "worker/isolation/init/mode_filter.h"
#include "worker/isolation/init/supervisor.h"

namespace trimus::worker::init {
namespace {

// Newer than the headers that we build with.
constexpr unsigned kWaitKillably = 1U << 5U;                                // Linux 5.19.
constexpr unsigned long kSetListenerFlags = SECCOMP_IOW(4, std::uint64_t);  // Linux 6.6, as is the next.
constexpr std::uint64_t kWakeOnSameCpu = 1;

struct {
  ModeGuard scope = ModeGuard::none;
  std::atomic<int> listener = -1;
  std::atomic<bool> dropped_set_id = false;
  std::atomic<bool> kept_mount_point = false;
  std::atomic<bool> could_not_look = false;
} guard_state;

void succeed(int result) {
  if (result != 0) throw CallFailed{errno};
}

// A call's file, held open from its examination to its change.
class GuardedFile {
 public:
  explicit GuardedFile(UniqueFd handle)
      : handle_(std::move(handle)), path_("/proc/self/fd/" + std::to_string(handle_.get())) {
    succeed(::statx(handle_.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status_));
  }

  void change_mode(mode_t wanted) const {
    if (S_ISLNK(status_.stx_mode)) throw CallFailed{EOPNOTSUPP};
    // On a directory, setgid only passes its group on to new files.
    const mode_t mode = wanted & (ACCESSPERMS | S_ISVTX | (S_ISDIR(status_.stx_mode) ? S_ISGID : 0));
    if (is_kept(mode != (status_.stx_mode & ALLPERMS))) return;
    succeed(::chmod(path_.c_str(), mode));
    if (mode != (wanted & ALLPERMS)) guard_state.dropped_set_id = true;
  }

  void change_owner(uid_t user, gid_t group) const {
    const auto differs = [](unsigned wanted, unsigned now) { return wanted != ~0U && wanted != now; };
    if (is_kept(differs(user, status_.stx_uid) || differs(group, status_.stx_gid))) return;
    succeed(::fchownat(handle_.get(), "", user, group, AT_EMPTY_PATH));
  }

  void set_attribute(const std::string& name, const std::string& value, int flags) const {
    if (!name.starts_with("user.") && is_kept(true)) return;
    succeed(::setxattr(path_.c_str(), name.c_str(), value.data(), value.size(), flags));
  }

  void remove_attribute(const std::string& name) const {
    const bool exists = ::getxattr(path_.c_str(), name.c_str(), nullptr, 0) >= 0;
    if (!name.starts_with("user.") && is_kept(exists)) return;
    succeed(::removexattr(path_.c_str(), name.c_str()));
  }

 private:
  // Every mount point is kept, since runs that share a volume can pass each other their other volumes over a
  // socket. The call succeeds even so: tar, rsync and `cp -a` all set the mode of the directory they fill.
  bool is_kept(bool would_change) const {
    if (guard_state.scope != ModeGuard::files_and_volumes || !S_ISDIR(status_.stx_mode)) return false;
    // A kernel that does not say is taken to mean yes.
    if (((status_.stx_attributes | ~status_.stx_attributes_mask) & STATX_ATTR_MOUNT_ROOT) == 0) return false;
    struct statvfs mount{};
    if (::fstatvfs(handle_.get(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0) throw CallFailed{EROFS};
    if (would_change) guard_state.kept_mount_point = true;
    return true;
  }

  UniqueFd handle_;
  std::string path_;
  struct statx status_{};
};

UniqueFd file_of(const AccessCall& call, const seccomp_data& data, CallingThread& caller) {
  using enum AccessCall::Naming;
  const auto first = static_cast<int>(data.args[0]);
  if (call.naming == descriptor) {
    if (first < 0) throw CallFailed{EBADF};
    return caller.open_descriptor(first);
  }
  if (call.naming != directory_and_path) {
    return caller.open_path(AT_FDCWD, caller.read_string(data.args[0]), call.naming == path);
  }
  const int flags = call.flags_at == 0 ? 0 : static_cast<int>(data.args[call.flags_at]);
  if ((flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0) throw CallFailed{EINVAL};
  std::string name = caller.read_string(data.args[1]);
  if (name.empty() && (flags & AT_EMPTY_PATH) != 0) return caller.open_descriptor(first);
  return caller.open_path(first, std::move(name), (flags & AT_SYMLINK_NOFOLLOW) == 0);
}

void perform(int listener, const seccomp_notif& request) {
  const std::optional<AccessCall> call = find_access_call(request.data);
  if (!call) throw CallFailed{ENOSYS};
  CallingThread caller(request.pid);
  const GuardedFile file(file_of(*call, request.data, caller));
  // If the caller was killed, its id may have been another's by then.
  succeed(::ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &request.id));
  const auto values = std::span(request.data.args).subspan(call->values_at());
  switch (call->change) {
    case AccessCall::Change::mode:
      file.change_mode(static_cast<mode_t>(values[0]));
      break;
    case AccessCall::Change::owner:
      file.change_owner(static_cast<uid_t>(values[0]), static_cast<gid_t>(values[1]));
      break;
    case AccessCall::Change::set_attribute:
      if (values[2] > XATTR_SIZE_MAX) throw CallFailed{E2BIG};
      file.set_attribute(caller.read_string(values[0]), caller.read_bytes(values[1], values[2]),
                         static_cast<int>(values[3]));
      break;
    case AccessCall::Change::remove_attribute:
      file.remove_attribute(caller.read_string(values[0]));
      break;
  }
}

void* answer_calls(void* /*unused*/) {
  guard_state.listener.wait(-1);
  for (const int listener = guard_state.listener;;) {
    seccomp_notif request{};
    if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) {
      require(errno == EINTR || errno == ENOENT, "hear of a change of mode");  // Or the caller has gone.
      continue;
    }
    seccomp_notif_resp response{.id = request.id};
    try {
      perform(listener, request);
    } catch (const CallFailed& failure) {
      response.error = -failure.error;
    } catch (const ThreadHidden&) {
      response.error = -EPERM;
      guard_state.could_not_look = true;
    }
    ::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
  }
}

int install_filter(std::uint32_t action, unsigned flags) {
  std::vector<sock_filter> filter = mode_filter(guard_state.scope, action);
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  return static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

}  // namespace

void start_mode_guard(ModeGuard guard) {
  if (guard == ModeGuard::none) return;
  guard_state.scope = guard;
  // It starts first, and so stays outside the filter.
  pthread_t thread{};
  errno = ::pthread_create(&thread, nullptr, answer_calls, nullptr);
  require(errno == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "start to guard file modes");

  int listener = install_filter(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillably);
  if (listener < 0) listener = install_filter(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  if (listener < 0) {
    // A process can have only one listener, and the manager of a container around the worker may be it.
    require(install_filter(SECCOMP_RET_ERRNO | EPERM, 0) == 0, "guard file modes");
    guard_state.could_not_look = guard == ModeGuard::files_and_volumes;
    return;
  }
  ::ioctl(listener, kSetListenerFlags, kWakeOnSameCpu);
  guard_state.listener = listener;
  guard_state.listener.notify_one();
}

ModeGuardReport mode_guard_report() {
  return {.dropped_set_id = guard_state.dropped_set_id,
          .kept_mount_point = guard_state.kept_mount_point,
          .could_not_look = guard_state.could_not_look};
}

}  // namespace trimus::worker::init
