#include "shared/os/signals.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>

#include "shared/os/io.h"
#include "shared/os/system_error.h"

namespace trimus {

SignalQueue::SignalQueue(std::initializer_list<int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : signals) ::sigaddset(&set, number);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  fd_.reset(checked(::signalfd(-1, &set, SFD_CLOEXEC), "create a signalfd"));
}

SignalQueue::Signal SignalQueue::next() const {
  signalfd_siginfo info{};
  read_some(fd(), {reinterpret_cast<char*>(&info), sizeof info});
  return {static_cast<int>(info.ssi_signo), info.ssi_pid};
}

bool ignores_hangup() {
  struct sigaction action{};
  return ::sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void prepare_process() {
  ::signal(SIGPIPE, SIG_IGN);
  // If the parent ignored SIGCHLD, our children would be reaped before we could learn their status.
  ::signal(SIGCHLD, SIG_DFL);
  for (int fd = 0; fd <= 2; ++fd) {
    // The lowest free number is the one that is missing.
    if (::fcntl(fd, F_GETFD) < 0) checked(::open("/dev/null", O_RDWR), "open /dev/null");
  }
}

void raise_descriptor_limit() {
  rlimit limit{};
  checked(::getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  limit.rlim_cur = limit.rlim_max;
  checked(::setrlimit(RLIMIT_NOFILE, &limit), "raise the descriptor limit");
}

}  // namespace trimus
