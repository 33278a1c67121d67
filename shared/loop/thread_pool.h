#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace trimus {

// Runs jobs that may block for long, so it grows until each has a thread, and shrinks to one when idle. Any
// thread may call it. The destructor waits for all the jobs, which must not throw.
class ThreadPool {
 public:
  // `on_shortage` is called when it has 8,192 threads, or cannot start one. The job then waits for another to
  // finish.
  explicit ThreadPool(std::function<void()> on_shortage);
  ~ThreadPool();

  void run(std::function<void()> job);

 private:
  using Threads = std::list<std::thread>;

  // These two need the lock.
  void start_thread();
  void grow_if_needed();
  void work(Threads::iterator self);

  const std::function<void()> on_shortage_;
  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
  // The latest is woken first, so that its caches are warm, and so that the others can time out.
  std::deque<std::condition_variable*> idle_;
  std::size_t coming_ = 0;  // Threads that were started or woken, and have yet to take a job.
  bool is_closing_ = false;
  Threads threads_;
  Threads ended_;  // The next to end joins it.
  std::condition_variable thread_ended_;
};

}  // namespace trimus
