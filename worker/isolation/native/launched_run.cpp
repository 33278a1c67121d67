#include "worker/isolation/native/launched_run.h"

#include <sys/socket.h>

#include <array>
#include <csignal>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"
#include "worker/isolation/embedded_program.h"
#include "worker/isolation/init/protocol/channel.h"
#include "worker/isolation/init_request.h"
#include "worker/isolation/processes.h"

TRIMUS_EMBED_PROGRAM(trimus_launcher)

namespace trimus::worker {
namespace {

// Generous, because the confinement is put together under the run's own CPU limit.
constexpr std::chrono::seconds kConfinementTimeout{60};
// Nothing that a task does can delay the launcher, so only a host in trouble gets near this.
constexpr std::chrono::seconds kSocketTimeout{10};

// Keeps one end in `ours` and returns the other.
UniqueFd open_channel(UniqueFd& ours) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  ours.reset(ends[0]);
  return UniqueFd(ends[1]);
}

}  // namespace

LaunchFacilities::LaunchFacilities(HostContext host)
    : context(std::move(host)),
      cgroups(context.worker),
      launcher_program(executable_in_memory("trimus-launcher", trimus_launcher().bytes)),
      init_program(executable_in_memory("trimus-init", embedded_init().bytes)) {}

LaunchedRun::LaunchedRun(const LaunchFacilities& facilities, const Launch& launch, Confinement confinement)
    : exit_context_(exit_context_of(launch, confinement.missing_program_remedy)),
      cgroup_(facilities.cgroups, confinement.cgroup_name, confinement.cgroup_limits,
              confinement.supervisors) {
  confinement.plan.cgroup_v2 = cgroup_.v2();
  confinement.plan.cgroups = cgroup_.directories();
  const UniqueFd control = open_channel(control_);
  const UniqueFd init_channel = open_channel(init_channel_);
  Pipe complaints = make_pipe();
  complaints_ = std::move(complaints.read);
  set_nonblocking(complaints_.get());

  Command command{.descriptors = {{kLauncherProgramFd, facilities.launcher_program.get()},
                                  {STDERR_FILENO, complaints.write.get()},
                                  {kLauncherControlFd, control.get()},
                                  {init::kChannelFd, init_channel.get()},
                                  {init::kProgramFd, facilities.init_program.get()}},
                  .directory = "/",
                  .new_session = true};
  for (const auto& [number, fd] : confinement.inherited) command.descriptors[number] = fd.get();
  for (const int lock : launch.gpus.locks) {
    confinement.plan.held.push_back(command.descriptors.rbegin()->first + 1);
    command.descriptors[confinement.plan.held.back()] = lock;
  }
  command.argv = confinement.plan.to_argv();
  launcher_.emplace(command);
}

LaunchedRun::~LaunchedRun() {
  try {
    kill();
    wait();
  } catch (const std::exception& error) {
    log::warn("cannot wait for a run's launcher: {}", error.what());
  }
}

UniqueFd LaunchedRun::make_socket(int type) {
  const LauncherRequest request{type};
  const std::lock_guard lock(control_reply_mutex_);
  const Deadline deadline = Clock::now() + kSocketTimeout;
  if (send_message(control_.get(), request)) {
    while (wait_readable({control_.get()}, deadline)) {
      auto reply = receive_message<LauncherRequest>(control_.get());
      if (!reply || reply->descriptors.empty()) break;
      // Another kind is the late answer to a request that timed out.
      if (reply->body == request) return std::move(reply->descriptors.front());
    }
  }
  throw std::runtime_error("the run's launcher made no socket");
}

void LaunchedRun::await_confinement() {
  if (init_) return;
  const auto ready = wait_readable({init_channel_.get(), ended_fd()}, Clock::now() + kConfinementTimeout);
  if (ready == init_channel_.get()) {
    if (auto hello = receive_message<char>(init_channel_.get()); hello && hello->descriptors.size() == 1) {
      init_ = std::move(hello->descriptors.front());
      return;
    }
  }
  kill();
  wait();
  if (const auto limit = explain_exit(exit_context_, report()).failure) throw RunRefused(*limit);
  throw RunRefused({reason::kRefusedByHost, ready ? complaints() : "the run's init did not start in time"});
}

void LaunchedRun::begin(const Launch& launch, const fs::path& directory, init::ModeGuard mode_guard,
                        init::OwnLimits own_limits) {
  const UniqueFd request =
      memory_file("trimus-request", encode_request(launch, directory, mode_guard, own_limits));
  await_confinement();
  if (!send_message(init_channel_.get(), char{},
                    {request.get(), launch.in.get(), launch.out.get(), launch.err.get()})) {
    throw_errno("hand the task to its init");
  }
}

// The launcher adopts the run's orphans.
ProcessTest LaunchedRun::process_test() const {
  return [launcher = find_process(launcher_pid())](pid_t, pid_t parent) {
    return launcher && parent == launcher->pid &&
           find_process(parent).value_or(Process()).started == launcher->started;
  };
}

void LaunchedRun::terminate() { signal_pidfd(init_.get(), SIGTERM); }

void LaunchedRun::kill() { send_message(control_.get(), LauncherRequest::kill); }

bool LaunchedRun::wait() {
  if (launcher_->wait() == 0) return true;
  if (init_) {
    // The first process of a pid namespace ends only after all the others.
    signal_pidfd(init_.get(), SIGKILL);
    wait_readable({init_.get()});
  }
  return false;
}

init::Report LaunchedRun::report() {
  while (wait_readable({init_channel_.get()}, Deadline::min())) {
    const auto message = receive_message<init::Report>(init_channel_.get());
    if (!message) break;
    report_ = message->body;
  }
  const init::CgroupEvents events = cgroup_.events();
  return {report_.met.with(events), report_.end, events.throttled};
}

std::vector<Failure> LaunchedRun::limits_met() { return explain_limits(exit_context_.limits, report().met); }

Exit LaunchedRun::finish() {
  const bool orderly = wait();
  Exit exit = explain_exit(exit_context_, report());
  cgroup_.remove();
  if (!report_.end && !orderly)
    exit.failure = {reason::kWorkerError, "the run's launcher died: " + complaints()};
  return exit;
}

std::string LaunchedRun::complaints() const {
  std::array<char, 2048> buffer{};
  const std::string_view text = trim({buffer.data(), read_some(complaints_.get(), buffer).value_or(0)});
  return text.empty() ? "it ended without giving a reason" : printable(join(split(text, '\n'), "; "));
}

}  // namespace trimus::worker
