#include "coordinator/store/event_listener.h"

namespace trimus::coordinator {
namespace {

constexpr std::chrono::milliseconds kPauseAfterFailure{250};

}  // namespace

EventListener::EventListener(std::unique_ptr<Connection> connection, Writer& writer,
                             std::atomic<std::uint64_t>& failures)
    : connection_(std::move(connection)),
      writer_(writer),
      failures_(failures),
      thread_([this] { listen(); }) {}

EventListener::~EventListener() {
  closing_.set();
  thread_.join();
}

// The connection listens before it reads, so no commit falls between the two.
void EventListener::listen() {
  for (bool was_failing = false; !closing_.is_set();) {
    try {
      connection_->begin();
      Snapshot db(*connection_);
      writer_.with_event_log([&](EventLog& log) { log.catch_up(db); });
      connection_->run("ROLLBACK", {});
      was_failing = false;
      connection_->await_signal(closing_.fd());
    } catch (const StoreError& failure) {
      if (!std::exchange(was_failing, true)) log_failure("follow", failure);
      ++failures_;
      roll_back(*connection_);
      closing_.wait_until(Clock::now() + kPauseAfterFailure);
    }
  }
}

}  // namespace trimus::coordinator
