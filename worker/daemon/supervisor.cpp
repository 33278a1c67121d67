#include "worker/daemon/supervisor.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include "shared/os/system_error.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kReadSize = 64 * kKiB;

// A run that ends this soon is reported whole, which saves the coordinator a commit and the result a round
// trip. An outcome never waits for it, and later output goes out as it comes.
constexpr std::chrono::milliseconds kOpeningMoment{50};
constexpr std::chrono::milliseconds kCheckInterval{250};

// Gives the run one end of a pipe and returns the other.
UniqueFd pipe_from(UniqueFd& theirs) {
  Pipe pipe = make_pipe();
  set_nonblocking(pipe.read.get());
  theirs = std::move(pipe.write);
  return std::move(pipe.read);
}

UniqueFd pipe_to(UniqueFd& theirs) {
  Pipe pipe = make_pipe();
  set_nonblocking(pipe.write.get());
  theirs = std::move(pipe.read);
  return std::move(pipe.write);
}

class Supervisor {
 public:
  Supervisor(Run& run, Program& program, RunLog& log, RunPlan plan, const std::function<void()>& on_output)
      : run_(run),
        program_(program),
        log_(log),
        plan_(std::move(plan)),
        on_output_(on_output),
        unsent_input_(plan_.input) {}

  Outcome run_under(Isolation& isolation) {
    has_output_ = plan_.has_output;
    try {
      execution_ = isolation.start(make_launch());
    } catch (const RunRefused&) {
      if (const auto cause = run_.stop_cause()) return outcome_of({}, cause);
      throw;
    }
    run_.set_process_test(execution_->process_test());
    const Deadline started = Clock::now();
    escalate_at_ = started + plan_.timeout - plan_.time_spent;
    announce_from_ = started + kOpeningMoment;
    check_at_ = started + kCheckInterval;

    while (serve_once()) {
      const Deadline now = Clock::now();
      if (now >= escalate_at_) escalate();
      if (now >= check_at_) check_up();
      if (now >= announce_from_ && std::exchange(has_output_, false)) on_output_();
    }

    const Exit exit = execution_->finish();
    drain(out_, Stream::out);
    drain(err_, Stream::err);
    record_denials();
    for (const std::string& line : exit.notices) say_once(line);
    return outcome_of(exit, interruption_);
  }

 private:
  Launch make_launch() {
    Launch launch = std::move(plan_.launch);
    launch.on_denial = [this](const Denial& denial) { count(denial); };
    launch.start_by = Clock::now() + plan_.timeout - plan_.time_spent;
    in_ = pipe_to(launch.in);
    out_ = pipe_from(launch.out);
    err_ = pipe_from(launch.err);
    return launch;
  }

  void count(Denial denial) {
    if (log_.redactor().appears_in_name(denial.name)) denial.name = "[redacted]";
    denials_.count(denial, wall_now());
  }

  // Waits for the next event or deadline, and deals with what is ready. False once the main process has
  // ended.
  bool serve_once() {
    std::array<pollfd, 6> watched{{{execution_->ended_fd(), POLLIN, 0},
                                   {interruption_ ? -1 : run_.stop_fd(), POLLIN, 0},
                                   {in_.get(), POLLOUT, 0},
                                   {out_.get(), POLLIN, 0},
                                   {err_.get(), POLLIN, 0},
                                   {denials_.changes_fd(), POLLIN, 0}}};
    const Deadline wake = std::min({escalate_at_, check_at_, has_output_ ? announce_from_ : Deadline::max()});
    if (::poll(watched.data(), watched.size(), poll_timeout(wake)) < 0 && errno != EINTR) {
      throw_errno("wait for the run");
    }
    const auto& [ended, stop, in, out, err, denials] = watched;
    if (ended.revents != 0) return false;
    if (stop.revents != 0) interrupt(*run_.stop_cause());
    if (in.revents != 0) feed_input();
    if (denials.revents != 0) record_denials();
    if (out.revents != 0) copy_output(out_, Stream::out);
    if (err.revents != 0) copy_output(err_, Stream::err);
    return true;
  }

  // A run that has met a limit often hangs, and its submitter should not have to wait for the timeout.
  void check_up() {
    for (const Failure& limit : execution_->limits_met()) say_once(limit.message);
    if (program_.pass_on_notices(log_)) has_output_ = true;
    check_at_ = Clock::now() + kCheckInterval;
  }

  void say_once(const std::string& line) {
    if (!said_.insert(line).second) return;
    log_.notice(line);
    has_output_ = true;
  }

  void interrupt(const Failure& cause) {
    interruption_ = cause;
    execution_->terminate();
    escalate_at_ = Clock::now();
    // It could fill the disk meanwhile.
    if (cause.reason != reason::kDiskFull && cause.reason != reason::kWorkspaceSize)
      escalate_at_ += plan_.settings.grace;
  }

  void escalate() {
    if (interruption_) {
      execution_->kill();
      escalate_at_ = Deadline::max();
    } else {
      interrupt(timeout_of(plan_.timeout));
    }
  }

  void feed_input() {
    const ssize_t written = ::write(in_.get(), unsent_input_.data(), unsent_input_.size());
    if (written < 0 && (errno == EAGAIN || errno == EINTR)) return;
    // The one other failure is that the task has closed its stdin, as it may.
    unsent_input_.remove_prefix(written < 0 ? unsent_input_.size() : static_cast<std::size_t>(written));
    if (!unsent_input_.empty()) return;
    in_.reset();
    std::string().swap(plan_.input);
  }

  std::size_t copy_output(UniqueFd& pipe, Stream stream) {
    const auto count = read_some(pipe.get(), buffer_);
    if (count == 0U) pipe.reset();
    if (count.value_or(0) == 0) return 0;
    program_.take_output(stream, {buffer_.data(), *count}, log_);
    has_output_ = true;
    return *count;
  }

  // Takes what the pipe holds now. Waiting for its end could be for ever, if a process has escaped with it.
  void drain(UniqueFd& pipe, Stream stream) {
    int waiting = 0;
    if (pipe) checked(::ioctl(pipe.get(), FIONREAD, &waiting), "measure the run's output");
    while (waiting > 0) {
      const std::size_t count = copy_output(pipe, stream);
      if (count == 0) return;
      waiting -= static_cast<int>(count);
    }
  }

  void record_denials() {
    const DenialCounter::Changes changes = denials_.take_changes();
    for (const std::string& line : changes.notices) log_.notice(line);
    for (const DenialTally& tally : changes.tallies) run_.journal().update_denial(tally);
    has_output_ = true;
  }

  Run& run_;
  Program& program_;
  RunLog& log_;
  RunPlan plan_;
  const std::function<void()>& on_output_;
  DenialCounter& denials_ = plan_.denials;
  std::string_view unsent_input_;
  std::vector<char> buffer_ = std::vector<char>(kReadSize);
  UniqueFd in_;
  UniqueFd out_;
  UniqueFd err_;
  std::optional<Failure> interruption_;
  Deadline escalate_at_;  // First the timeout, then the end of the grace period.
  Deadline announce_from_;
  Deadline check_at_;
  std::set<std::string> said_;
  bool has_output_ = false;
  std::unique_ptr<Execution> execution_;  // Last, so that it is gone before what it calls.
};

State state_after(const Failure& interruption) {
  if (interruption.reason == reason::kTimeout) return State::timed_out;
  if (interruption.reason == reason::kCancelled || interruption.reason == reason::kSuperseded) {
    return State::cancelled;
  }
  return State::failed;
}

}  // namespace

Outcome supervise(Run& run, Isolation& isolation, Program& program, RunLog& log, RunPlan plan,
                  const std::function<void()>& on_output) {
  if (const auto cause = run.stop_cause()) return outcome_of({}, cause);
  return Supervisor(run, program, log, std::move(plan), on_output).run_under(isolation);
}

Failure timeout_of(std::chrono::seconds timeout) {
  return {reason::kTimeout, fmt::format("it was still running after {} (timeout_seconds = {})",
                                        format_duration(timeout), timeout.count())};
}

Outcome outcome_of(const Exit& exit, const std::optional<Failure>& interruption) {
  if (interruption) {
    Failure cause = *interruption;
    for (const Failure& limit : exit.limits_met) cause.message += "; before that, " + limit.message;
    return {state_after(cause), exit.code, cause};
  }
  if (exit.failure) return {State::failed, exit.code, exit.failure};
  if (!exit.code)
    return {State::failed, std::nullopt, Failure{reason::kWorkerError, "the command never started"}};
  if (*exit.code == 0) return {State::succeeded, 0, std::nullopt};
  return {State::failed, exit.code,
          Failure{reason::kExitCode, fmt::format("the command exited with code {}", *exit.code)}};
}

}  // namespace trimus::worker
