#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "shared/loop/long_poll.h"
#include "shared/model/ids.h"

namespace trimus::coordinator {

// Wakes the long polls that wait on one task, and no others. Any thread may call it.
class Watchers {
 public:
  // Make it before reading the task, so that no change falls between the read and the wait.
  class Watch {
   public:
    Watch(Watchers& watchers, const TaskId& task, Deadline until);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    const std::shared_ptr<LongPoll>& poll() const { return poll_; }
    // Throws a 503 once the watchers are closed.
    void require_open() const;
    // On this thread. It says whether the task has changed since the last call, and throws in the same way.
    bool wait();

   private:
    Watchers& watchers_;
    const std::shared_ptr<LongPoll> poll_;
    std::multimap<TaskId, LongPoll*>::iterator entry_;
  };

  void notify(const TaskId& task);
  void notify_all();
  void close();

 private:
  std::mutex mutex_;
  std::multimap<TaskId, LongPoll*> polls_;
  std::atomic<bool> closed_ = false;
};

}  // namespace trimus::coordinator
