#pragma once

#include <functional>
#include <memory>

#include "shared/os/unique_fd.h"
#include "shared/time/clock.h"

// Asio behind three owning types. A Timer or AsyncFd is used on the loop's thread only. Destroying one
// cancels its callbacks at once, and a callback may do so, so that their owner can be torn down in one step.
namespace trimus {

using Callback = std::function<void()>;

// Owns one thread. An exception that leaves a callback is logged, and the loop goes on.
class EventLoop {
 public:
  // `name` is for the thread, and for the log.
  explicit EventLoop(const char* name);
  ~EventLoop();

  // Runs `action` on the loop's thread and waits for it, passing on what it throws. Any thread may call.
  void call(const Callback& action);
  // The same, but it does not wait, and `action` runs after the caller has returned.
  void post(Callback action);

 private:
  friend class Timer;
  friend class AsyncFd;
  struct State;
  std::unique_ptr<State> state_;
};

class Timer {
 public:
  explicit Timer(EventLoop& loop);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  // Replaces whatever was set before. Even with no delay, `action` runs after the caller has returned.
  void set(Clock::duration delay, Callback action);
  void cancel();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Owns a non-blocking descriptor. Each wait fires once, also on an error, and asking for a wait that is
// already pending does nothing.
class AsyncFd {
 public:
  AsyncFd() = default;
  AsyncFd(EventLoop& loop, UniqueFd fd);
  AsyncFd(AsyncFd&&) noexcept = default;
  AsyncFd& operator=(AsyncFd&&) noexcept = default;

  explicit operator bool() const { return state_ != nullptr; }
  int get() const;
  UniqueFd release();

  void when_readable(Callback action);
  void when_writable(Callback action);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace trimus
