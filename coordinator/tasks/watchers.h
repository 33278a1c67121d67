#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "shared/model/ids.h"
#include "shared/time/clock.h"

namespace trimus::coordinator {

// Wakes the long polls that wait on one task, and no others. Any thread may call it.
class Watchers {
 public:
  // Make it before reading the task, so that no change falls between the read and the wait.
  class Watch {
   public:
    Watch(Watchers& watchers, const TaskId& task);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    // Whether the task has changed since the last call. Throws a 503 once the watchers are closed.
    bool wait_until(Deadline deadline);

   private:
    friend class Watchers;
    Watchers& watchers_;
    std::multimap<TaskId, Watch*>::iterator entry_;
    std::condition_variable woken_;
    bool changed_ = false;
  };

  void notify(const TaskId& task);
  void notify_all();
  void close();

 private:
  std::mutex mutex_;
  std::multimap<TaskId, Watch*> watches_;
  bool closed_ = false;
};

}  // namespace trimus::coordinator
