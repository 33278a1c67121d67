#include "shared/loop/thread_pool.h"

#include <algorithm>
#include <system_error>
#include <utility>

namespace trimus {
namespace {

constexpr std::chrono::seconds kLongestIdle{3};
constexpr std::size_t kMostThreads = 8192;

}  // namespace

ThreadPool::ThreadPool(std::function<void()> on_shortage) : on_shortage_(std::move(on_shortage)) {
  const std::lock_guard lock(mutex_);
  start_thread();
}

ThreadPool::~ThreadPool() {
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  for (std::condition_variable* thread : idle_) thread->notify_one();
  thread_ended_.wait(lock, [this] { return threads_.empty(); });
  lock.unlock();
  for (std::thread& thread : ended_) thread.join();
}

void ThreadPool::run(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  grow_if_needed();
}

void ThreadPool::start_thread() {
  Threads one(1);
  one.front() = std::thread([this, self = one.begin()] { work(self); });
  threads_.splice(threads_.end(), one);
  ++coming_;
}

// One thread at a time, each of which calls for the next. So a burst of short jobs is mostly done by the
// threads that there are.
void ThreadPool::grow_if_needed() {
  if (jobs_.empty() || coming_ > 0) return;
  if (!idle_.empty()) {
    idle_.back()->notify_one();
    idle_.pop_back();
    ++coming_;
    return;
  }
  if (threads_.size() >= kMostThreads) return on_shortage_();
  try {
    start_thread();
  } catch (const std::system_error&) {
    on_shortage_();
  }
}

void ThreadPool::work(Threads::iterator self) {
  std::condition_variable called;
  std::unique_lock lock(mutex_);
  for (--coming_;;) {
    while (!jobs_.empty()) {
      std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      grow_if_needed();
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
    }
    if (is_closing_) break;
    idle_.push_back(&called);
    called.wait_for(lock, kLongestIdle);
    if (std::erase(idle_, &called) == 0) {
      --coming_;
    } else if (jobs_.empty() && threads_.size() > 1) {
      break;
    }
  }
  Threads earlier = std::exchange(ended_, {});
  ended_.splice(ended_.end(), threads_, self);
  thread_ended_.notify_one();
  lock.unlock();
  for (std::thread& thread : earlier) thread.join();
}

}  // namespace trimus
