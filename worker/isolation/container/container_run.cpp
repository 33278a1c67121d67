#include "worker/isolation/container/container_run.h"

#include <poll.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>
#include <thread>

#include "shared/log/log.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "worker/isolation/container/attachment.h"
#include "worker/isolation/container/container.h"
#include "worker/isolation/init_request.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

using init::FrameKind;

// Generous, because the init starts under the run's own CPU limit.
constexpr std::chrono::seconds kInitTimeout{60};

// Carries a run's three streams between their descriptors and the init, until the init reports.
class StreamRelay {
 public:
  StreamRelay(Launch& launch, Attachment& attachment, const EventFd& stop, std::atomic<init::LimitsMet>& met)
      : in_(std::move(launch.in)),
        out_(std::move(launch.out)),
        err_(std::move(launch.err)),
        attachment_(attachment),
        stop_(stop),
        met_(met) {
    for (const UniqueFd* stream : {&in_, &out_, &err_}) set_nonblocking(stream->get());
  }

  // It has no `end` if this was stopped, or the stream ended first.
  init::Report run() {
    while (!report_.end) {
      const auto ready = wait_readable({stop_.fd(), may_send_ ? in_.get() : -1, attachment_.fd()});
      if (ready == stop_.fd()) break;
      if (ready == in_.get()) {
        send_input();
        continue;
      }
      if (!attachment_.receive()) break;
      while (const auto frame = attachment_.next()) take(*frame);
    }
    return report_;
  }

 private:
  void send_input() {
    std::array<char, init::kLargestFrame> buffer{};
    const auto count = read_some(in_.get(), buffer);
    if (!count) return;
    attachment_.send(*count == 0 ? FrameKind::input_end : FrameKind::input, {buffer.data(), *count});
    if (*count == 0) in_.reset();
    may_send_ = false;
  }

  void take(const Attachment::Frame& frame) {
    if (frame.kind == FrameKind::out) deliver(out_, frame.payload);
    if (frame.kind == FrameKind::err) deliver(err_, frame.payload);
    if (frame.kind == FrameKind::input_taken) may_send_ = true;
    if (frame.kind == FrameKind::input_closed) in_.reset();
    if (frame.kind == FrameKind::report && frame.payload.size() == sizeof report_) {
      std::memcpy(&report_, frame.payload.data(), sizeof report_);
      met_ = report_.met;
    }
  }

  void deliver(const UniqueFd& stream, std::string_view bytes) const {
    while (!bytes.empty()) {
      std::array<pollfd, 2> watched{{{stream.get(), POLLOUT, 0}, {stop_.fd(), POLLIN, 0}}};
      checked(TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1)), "wait for the run's log");
      if (watched[0].revents == 0) return;
      const ssize_t count = ::write(stream.get(), bytes.data(), bytes.size());
      if (count < 0 && errno != EAGAIN && errno != EINTR) return;  // Nobody reads it any more.
      if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
    }
  }

  UniqueFd in_;
  UniqueFd out_;
  UniqueFd err_;
  Attachment& attachment_;
  const EventFd& stop_;
  std::atomic<init::LimitsMet>& met_;
  bool may_send_ = true;
  init::Report report_;
};

class ContainerRun final : public Execution {
 public:
  ContainerRun(const Engine& engine, Launch launch, Containment containment, std::string_view request)
      : exit_context_(exit_context_of(launch, std::move(containment.missing_program_remedy))),
        session_(std::move(containment.session)),
        container_(engine, containment.policy.name, create_request(containment.policy),
                   own_volumes(containment.policy)),
        attachment_(container_.attach()) {
    container_.start();
    await_init();
    if (const auto update = update_request(containment.policy)) container_.update(*update);
    attachment_.send(FrameKind::request, request);
    relay_ = std::jthread(&ContainerRun::relay, this,
                          std::make_unique<StreamRelay>(launch, attachment_, killed_, met_));
  }

  // The members do the rest, in the order of finish().
  ~ContainerRun() override { killed_.set(); }

  int ended_fd() const override { return ended_.fd(); }
  // By the name of its cgroup, since the engine's process ids need not be those that the worker sees.
  ProcessTest process_test() const override {
    return [id = container_.id()](pid_t process, pid_t) {
      return !id.empty() &&
             read_kernel_file(fmt::format("/proc/{}/cgroup", process)).find(id) != std::string::npos;
    };
  }
  std::vector<Failure> limits_met() override { return explain_limits(exit_context_.limits, met_); }
  void terminate() override { attachment_.send(FrameKind::terminate); }
  // finish() has the engine kill it.
  void kill() override { killed_.set(); }

  Exit finish() override {
    relay_.join();
    Exit exit = collect_exit();
    session_.reset();
    return exit;
  }

 private:
  void await_init() {
    const Deadline deadline = Clock::now() + kInitTimeout;
    while (!attachment_.next()) {
      if (!wait_readable({attachment_.fd()}, deadline))
        throw EngineError(0, "the container did not start in time");
      if (!attachment_.receive()) throw RunRefused(*unreported_end().failure);
    }
  }

  void relay(std::unique_ptr<StreamRelay> streams) noexcept {
    try {
      report_ = streams->run();
    } catch (const std::exception& error) {
      log::warn("cannot carry a container's output: {}", error.what());
    }
    streams.reset();
    ended_.set();
  }

  Exit collect_exit() {
    if (!report_.end && !killed_.is_set()) return unreported_end();
    Exit exit = explain_exit(exit_context_, report_);
    try {
      container_.remove();
    } catch (const EngineError& error) {
      // The task's result stands, and the init exits when the attachment closes.
      exit.notices.push_back(fmt::format("the container could not be removed: {}", error.what()));
    }
    return exit;
  }

  // The task's own end always comes with a report, so this is never its exit code, 125 or any other.
  Exit unreported_end() {
    std::string cause = attachment_.complaints();
    try {
      container_.remove();
      if (exit_context_.limits.memory && container_.ran_out_of_memory()) {
        return explain_exit(exit_context_, {.met = {.memory = true}});
      }
    } catch (const EngineError& error) {
      cause = error.what();
    }
    if (cause.empty()) cause = "it was killed from outside, or Docker was restarted";
    return {.failure = Failure{reason::kEngineError, "the container ended before its command did: " + cause}};
  }

  ExitContext exit_context_;
  std::unique_ptr<EgressSession> session_;  // Before the container, so that it goes after.
  Container container_;
  Attachment attachment_;
  EventFd killed_;
  EventFd ended_;
  std::atomic<init::LimitsMet> met_;
  init::Report report_;  // The relay's, until it has ended.
  std::jthread relay_;
};

}  // namespace

std::unique_ptr<Execution> start_container(const Engine& engine, Launch launch, Containment containment) {
  const std::string request = encode_request(launch, containment.directory, mode_guard_for(launch));
  return std::make_unique<ContainerRun>(engine, std::move(launch), std::move(containment), request);
}

}  // namespace trimus::worker
