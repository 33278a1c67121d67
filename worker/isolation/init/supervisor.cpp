#include "worker/isolation/init/supervisor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "worker/isolation/init/mode_guard.h"

namespace trimus::worker::init {
namespace {

// Programs that use select(2) break above this. One that needs more raises its own soft limit.
constexpr rlim_t kOpenFiles = 1024;
// Too small for a core file, and the one value at which the kernel does not call a host's core handler.
constexpr rlim_t kNoCore = 1;

bool owns_pid_namespace() { return ::getpid() == 1; }

void lower_limit(int resource, rlim_t soft, rlim_t hard) {
  rlimit limit{};
  require(::getrlimit(resource, &limit) == 0, "read a resource limit");
  limit.rlim_max = std::min(limit.rlim_max, hard);
  limit.rlim_cur = std::min(limit.rlim_max, soft);
  require(::setrlimit(resource, &limit) == 0, "set a resource limit");
}

bool is_on_path(const char* name) {
  const char* variable = std::getenv("PATH");
  std::string path = variable == nullptr ? "/bin:/usr/bin" : variable;
  char* rest = path.data();
  while (const char* directory = ::strsep(&rest, ":")) {
    const std::string file = std::string(*directory == '\0' ? "." : directory) + "/" + name;
    if (::access(file.c_str(), F_OK) == 0) return true;
  }
  return false;
}

// Returns only if it fails.
void execute(Job& job, const Words& argv, int in) {
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  // In a group of its own, the step can `kill 0` without ending its supervisors.
  if (::setpgid(0, 0) != 0 || ::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return;
  if (::dup2(in, 0) < 0 || ::dup2(job.out.get(), 1) < 0 || ::dup2(job.err.get(), 2) < 0) return;
  environ = job.environment.data();  // execvp searches the PATH that it finds here.
  ::execvp(argv.front(), argv.data());
  // It gives the same error for a program that is nowhere, if some directory on PATH is closed to us.
  if (errno == EACCES && std::strchr(argv.front(), '/') == nullptr) {
    errno = is_on_path(argv.front()) ? EACCES : ENOENT;
  }
}

}  // namespace

void require(bool done, const char* action) {
  if (done) return;
  std::fprintf(stderr, "the run's init cannot %s: %s\n", action, std::strerror(errno));
  ::_exit(1);
}

Job Job::read(std::span<char> bytes) {
  Request request;
  require(bytes.size() > sizeof request, "read its request");
  std::memcpy(&request, bytes.data(), sizeof request);
  char* next = bytes.data() + sizeof request;
  const char* const end = bytes.data() + bytes.size();
  const auto take = [&](std::uint64_t count) {
    Words words;
    for (; words.size() < count && next < end; next += std::strlen(next) + 1) words.push_back(next);
    words.push_back(nullptr);
    return words;
  };
  return {.request = request,
          .directory = take(1).front(),
          .setup = take(request.setup_words),
          .command = take(request.command_words),
          .environment = take(UINT64_MAX)};
}

Supervisor::Supervisor(Worker worker) : worker_(std::move(worker)) {
  sigset_t watched;
  ::sigemptyset(&watched);
  ::sigaddset(&watched, SIGCHLD);
  ::sigaddset(&watched, SIGTERM);
  ::sigprocmask(SIG_BLOCK, &watched, nullptr);
  signals_.reset(::signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  require(static_cast<bool>(signals_), "watch signals");
}

Report Supervisor::run(Job& job) {
  lower_limit(RLIMIT_CORE, kNoCore, kNoCore);
  lower_limit(RLIMIT_NOFILE, kOpenFiles, RLIM_INFINITY);
  // Set any further out, this would count all of the user's processes on the host.
  if (const rlim_t most = job.request.limits.processes; most != 0) lower_limit(RLIMIT_NPROC, most, most);
  // If a cpuset has none of them, the run goes unpinned, which costs only a hint.
  if (const auto& processors = job.request.processors)
    ::sched_setaffinity(0, sizeof *processors, &*processors);
  start_mode_guard(job.request.mode_guard);
  if (owns_pid_namespace()) watch_.emplace(job.request.limits, worker_.is_attached);

  ExitReport end = run_steps(job);
  end.modes = mode_guard_report();
  if (!watch_) return {.end = end};
  watch_->look_at_end(end.code != 0);
  return {.met = watch_->met(), .end = end};
}

ExitReport Supervisor::run_steps(Job& job) {
  if (::chdir(job.directory) != 0) return {.code = 126, .start_error = errno, .directory_missing = true};
  if (job.setup.front() != nullptr) {
    ExitReport report = run_step(job, job.setup, UniqueFd(::open("/dev/null", O_RDONLY | O_CLOEXEC)));
    report.in_setup = true;
    if (report.code != 0) return report;
  }
  return run_step(job, job.command, std::move(job.in));
}

ExitReport Supervisor::run_step(Job& job, const Words& argv, UniqueFd in) {
  take_signals();
  if (terminating_) return {.code = 128 + SIGTERM};

  std::array<int, 2> ends{};
  require(::pipe2(ends.data(), O_CLOEXEC) == 0, "make a pipe");
  const UniqueFd exec_error(ends[0]);
  UniqueFd exec_error_writer(ends[1]);
  const pid_t step = ::fork();
  if (step < 0) return {.code = 126, .start_error = errno};
  if (step == 0) {
    execute(job, argv, in.get());
    const int error = errno;
    require(::write(exec_error_writer.get(), &error, sizeof error) > 0, "report a failed exec");
    ::_exit(error == ENOENT || error == ENOTDIR ? 127 : 126);
  }
  // Whoever writes the prompt must find out if the task closes its stdin.
  in.reset();
  exec_error_writer.reset();
  int error = 0;
  if (::read(exec_error.get(), &error, sizeof error) <= 0) error = 0;
  // The worker may have listed a host run's processes before this one existed.
  take_signals();
  if (terminating_ && !owns_pid_namespace()) ::kill(step, SIGTERM);
  return {.code = wait_for(step), .start_error = error};
}

int Supervisor::wait_for(pid_t step) {
  for (;;) {
    int status = 0;
    while (const pid_t ended = std::max(::waitpid(-1, &status, WNOHANG), 0)) {
      if (ended == step) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    wait_a_while();
    take_signals();
  }
}

void Supervisor::wait_a_while() {
  if (!watch_) return worker_.serve(signals_.get(), nullptr);
  const LimitsMet before = watch_->met();
  const timespec pause{.tv_nsec = std::chrono::nanoseconds(watch_->look()).count()};
  if (watch_->met() != before) worker_.tell({.met = watch_->met()});
  worker_.serve(signals_.get(), &pause);
}

void Supervisor::take_signals() {
  signalfd_siginfo signal{};
  while (::read(signals_.get(), &signal, sizeof signal) > 0) {
    // A sender outside the namespace has no pid in it.
    if (signal.ssi_signo == SIGTERM && (!owns_pid_namespace() || signal.ssi_pid == 0)) terminate();
  }
}

void Supervisor::terminate() {
  terminating_ = true;
  // On the host, the worker signals each process itself.
  if (owns_pid_namespace()) ::kill(-1, SIGTERM);
}

}  // namespace trimus::worker::init
