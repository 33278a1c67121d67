#include "coordinator/client/interrupts.h"

#include <sys/signalfd.h>

#include <csignal>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "coordinator/client/terminal.h"
#include "shared/time/backoff.h"

namespace trimus::cli {
namespace {

using namespace std::chrono_literals;

// One request to stop often comes as several signals: GNU timeout sends one to its child and one to its
// process group, and a wrapper script passes on the Ctrl-C that its child has had too.
constexpr auto kEchoTime = 1s;
// How long leaving waits for the coordinator to take a cancellation.
constexpr auto kTimeToCancel = 3s;

struct Signal {
  int number = 0;
  bool is_typed = false;  // It came from the terminal, and not from a process.
};

Signal read_signal(const SignalQueue& signals) {
  signalfd_siginfo info{};
  read_some(signals.fd(), {reinterpret_cast<char*>(&info), sizeof info});
  return {.number = static_cast<int>(info.ssi_signo), .is_typed = info.ssi_code == SI_KERNEL};
}

}  // namespace

Interrupts::Interrupts(Api& api)
    : company_(api.company()),
      profile_(api.profile()),
      authority_pem_(api.authority_pem()),
      signals_({SIGINT, SIGTERM, SIGQUIT, SIGHUP}),
      watcher_([this] { watch(); }) {}

Interrupts::~Interrupts() {
  if (task_ && cause()) answered_.wait_until(Clock::now() + kTimeToCancel);
  done_.set();
  watcher_.join();
  if (!canceller_.joinable()) return;
  second_connection_->http().interrupt();
  canceller_.join();
}

void Interrupts::attach(const std::string& task) {
  const std::scoped_lock lock(mutex_);
  task_ = task;
  if (cause_) start_cancelling();
}

void Interrupts::cancel(int signal) {
  const std::scoped_lock lock(mutex_);
  cause_ = signal;
  if (task_) start_cancelling();
}

std::optional<int> Interrupts::cause() const {
  const std::scoped_lock lock(mutex_);
  return cause_;
}

void Interrupts::watch() {
  Deadline echoes_end;
  while (wait_readable({done_.fd(), signals_.fd()}) == signals_.fd()) {
    const Signal signal = read_signal(signals_);
    if (signal.number == SIGHUP) {
      if (ignores_hangup()) continue;
      // Waiting signals are read lowest first, so this one may have overtaken a request to cancel.
      while (!cause() && wait_readable({signals_.fd()}, Deadline::min())) {
        if (const int other = read_signal(signals_).number; other != SIGHUP) cancel(other);
      }
      leave(SIGHUP);
    } else if (!cause()) {
      cancel(signal.number);
      say("cancelling; interrupt again to leave without waiting");
      echoes_end = Clock::now() + kEchoTime;
    } else if (signal.is_typed || Clock::now() >= echoes_end) {
      leave(signal.number);
    }
  }
}

void Interrupts::say_farewell() const {
  if (cause()) answered_.wait_until(Clock::now() + kTimeToCancel);
  const std::scoped_lock lock(mutex_);
  if (!task_)
    return say("left before the coordinator answered; `trimus list` shows whether the task was queued");
  const std::string named = "--company " + company_.str() + " " + *task_;
  if (cause_ && !is_cancelled_) {
    return say(
        "detached before the coordinator took the cancellation, so the task may run on; to stop it: "
        "trimus cancel " +
        named);
  }
  say(std::string(cause_ ? "detached, and the task is being cancelled" : "detached, and the task goes on") +
      "; to see the rest: trimus logs -f " + named);
}

void Interrupts::leave(int signal) const {
  say_farewell();
  std::_Exit(128 + signal);
}

void Interrupts::start_cancelling() {
  second_connection_.emplace(profile_, authority_pem_);
  canceller_ = std::thread([this, task = *task_] {
    const bool is_cancelled = send_cancellation(task);
    const std::scoped_lock lock(mutex_);
    is_cancelled_ = is_cancelled;
    answered_.set();
  });
}

bool Interrupts::send_cancellation(const std::string& task) {
  Backoff backoff(50ms, 2s);
  do {
    try {
      second_connection_->http().post(second_connection_->task_path(task, "/cancel"), Json::object());
      return true;
    } catch (const http::Error& error) {
      if (error.is_transient()) continue;
      // A conflict means that the task ended first, which the main thread is about to see.
      if (error.code() == "conflict") return true;
      say(std::string("cannot cancel: ") + error.what());
      return false;
    } catch (const std::exception&) {
      // Ignored: the main thread reports a lost connection.
    }
  } while (!done_.wait_until(Clock::now() + backoff.next()));
  return false;
}

}  // namespace trimus::cli
