#include "shared/loop/event_loop.h"

#include <pthread.h>

#include <asio/dispatch.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <csignal>
#include <future>
#include <thread>

#include "shared/log/log.h"

namespace trimus {
namespace {

void run_until_stopped(asio::io_context& context, const char* name) {
  // Signals belong to the program's main thread.
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  ::pthread_setname_np(::pthread_self(), name);
  const auto work = asio::make_work_guard(context);
  while (!context.stopped()) {
    try {
      context.run();
    } catch (const std::exception& error) {
      log::error("{}: {}", name, error.what());
    }
  }
}

}  // namespace

struct EventLoop::State {
  asio::io_context context{1};
  // Makes Asio open its own descriptors now, and not at a moment when there may be none left.
  asio::steady_timer first_use{context};
  std::thread thread;
};

EventLoop::EventLoop(const char* name) : state_(std::make_unique<State>()) {
  state_->thread = std::thread(run_until_stopped, std::ref(state_->context), name);
}

EventLoop::~EventLoop() {
  state_->context.stop();
  state_->thread.join();
}

void EventLoop::call(const Callback& action) {
  const auto task = std::make_shared<std::packaged_task<void()>>(std::cref(action));
  std::future<void> done = task->get_future();
  asio::dispatch(state_->context, [task] { (*task)(); });
  done.get();
}

void EventLoop::post(Callback action) { asio::post(state_->context, std::move(action)); }

struct Timer::State {
  explicit State(asio::io_context& context) : timer(context) {}
  asio::steady_timer timer;
  // Asio cannot cancel a handler that is already queued, so each one checks that it is still the latest.
  std::uint64_t generation = 0;
};

Timer::Timer(EventLoop& loop) : state_(std::make_shared<State>(loop.state_->context)) {}

void Timer::set(Clock::duration delay, Callback action) {
  cancel();
  auto fire = [weak = std::weak_ptr(state_), generation = state_->generation,
               action = std::move(action)](const std::error_code& = {}) {
    if (!weak.expired() && weak.lock()->generation == generation) action();
  };
  if (delay == Clock::duration::zero()) {
    asio::post(state_->timer.get_executor(), std::move(fire));
  } else {
    state_->timer.expires_after(delay);
    state_->timer.async_wait(std::move(fire));
  }
}

void Timer::cancel() {
  ++state_->generation;
  state_->timer.cancel();
}

struct AsyncFd::State : std::enable_shared_from_this<State> {
  using Descriptor = asio::posix::stream_descriptor;

  State(asio::io_context& context, int fd) : descriptor(context, fd) {}

  void wait(Descriptor::wait_type type, bool& pending, Callback action) {
    if (std::exchange(pending, true)) return;
    descriptor.async_wait(type,
                          [weak = weak_from_this(), &pending, action = std::move(action)](std::error_code) {
                            if (weak.expired()) return;
                            pending = false;
                            action();
                          });
  }

  Descriptor descriptor;
  bool reading = false;
  bool writing = false;
};

AsyncFd::AsyncFd(EventLoop& loop, UniqueFd fd)
    : state_(std::make_shared<State>(loop.state_->context, fd.get())) {
  fd.release();
}

int AsyncFd::get() const { return state_->descriptor.native_handle(); }

UniqueFd AsyncFd::release() { return UniqueFd(std::exchange(state_, nullptr)->descriptor.release()); }

void AsyncFd::when_readable(Callback action) {
  state_->wait(State::Descriptor::wait_read, state_->reading, std::move(action));
}

void AsyncFd::when_writable(Callback action) {
  state_->wait(State::Descriptor::wait_write, state_->writing, std::move(action));
}

}  // namespace trimus
