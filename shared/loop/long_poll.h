#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "shared/time/clock.h"

namespace trimus {

// One request that waits for news. Whoever has news wakes it, and whoever holds the request then looks again.
// A wake is kept until it is taken, so none is lost between a look and the next wait. Any thread may call it.
class LongPoll {
 public:
  explicit LongPoll(Deadline until) : until_(until) {}

  Deadline until() const { return until_; }
  bool client_is_gone() const { return client_is_gone_; }
  // Then it has to be answered, with news or without.
  bool is_over() const { return client_is_gone_ || Clock::now() >= until_; }

  void wake();
  // For its holder, who then looks again.
  void note_client_gone() { client_is_gone_ = true; }

  // The two ways to take a wake. This one blocks, and says whether a wake came in time.
  bool wait();
  // This one has it call `action` once, which must be brief. An empty one takes the last away.
  void when_woken(std::function<void()> action);

 private:
  const Deadline until_;
  std::atomic<bool> client_is_gone_ = false;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
  std::function<void()> on_wake_;
};

}  // namespace trimus
