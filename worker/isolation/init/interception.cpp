#include "worker/isolation/init/interception.h"

#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>

#include "worker/isolation/init/apparent_size.h"
#include "worker/isolation/init/call_filter.h"
#include "worker/isolation/init/mode_guard.h"
#include "worker/isolation/init/supervisor.h"

namespace trimus::worker::init {
namespace {

// Newer than the headers that we build with.
constexpr unsigned kWaitKillably = 1U << 5U;                                // Linux 5.19.
constexpr unsigned long kSetListenerFlags = SECCOMP_IOW(4, std::uint64_t);  // Linux 6.6, as is the next.
constexpr std::uint64_t kWakeOnSameCpu = 1;

struct {
  Interception wanted;
  std::atomic<int> listener = -1;
  std::atomic<bool> refused_unseen = false;
} intercepting;

seccomp_notif_resp respond_to(int listener, const seccomp_notif& call) {
  seccomp_notif_resp response{.id = call.id};
  CallingThread caller(listener, call);
  try {
    if (!asks_for_size(call.data)) {
      make_guarded_change(intercepting.wanted.modes, call.data, caller);
    } else if (const auto result = tell_size(intercepting.wanted.size, call.data, caller)) {
      response.val = *result;
    } else {
      response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    }
  } catch (const CallFailed& failure) {
    response.error = -failure.error;
  } catch (const ThreadHidden&) {
    response.error = -EPERM;
    intercepting.refused_unseen = true;
  }
  return response;
}

void* answer_calls(void* /*unused*/) {
  intercepting.listener.wait(-1);
  for (const int listener = intercepting.listener;;) {
    seccomp_notif call{};
    if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) {
      require(errno == EINTR || errno == ENOENT, "hear of a system call");  // Or the caller has gone.
      continue;
    }
    seccomp_notif_resp response = respond_to(listener, call);
    ::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
  }
}

int install_filter(const Interception& wanted, std::uint32_t action, unsigned flags) {
  std::vector<sock_filter> filter = call_filter(wanted, action);
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  return static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

}  // namespace

void intercept_calls(const Interception& wanted) {
  if (!wanted.is_needed()) return;
  intercepting.wanted = wanted;
  // It starts first, and so stays outside the filter.
  pthread_t thread{};
  errno = ::pthread_create(&thread, nullptr, answer_calls, nullptr);
  require(errno == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "start to answer system calls");

  int listener =
      install_filter(wanted, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillably);
  if (listener < 0)
    listener = install_filter(wanted, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  if (listener < 0) {
    // A process can have only one listener, and the manager of a container around the worker may be it.
    require(install_filter({.modes = wanted.modes}, SECCOMP_RET_ERRNO | EPERM, 0) == 0, "guard file modes");
    intercepting.refused_unseen = wanted.modes == ModeGuard::files_and_volumes;
    return;
  }
  ::ioctl(listener, kSetListenerFlags, kWakeOnSameCpu);
  intercepting.listener = listener;
  intercepting.listener.notify_one();
}

bool has_refused_unseen() { return intercepting.refused_unseen; }

}  // namespace trimus::worker::init
