#pragma once

#include <mutex>

#include "coordinator/offhost/job.h"

namespace trimus::coordinator {

// How a dispatcher stops one run. Any thread may call it.
class StopSwitch {
 public:
  void request(StopCause cause) {
    {
      const std::lock_guard lock(mutex_);
      if (!cause_ || cause == StopCause::detached) cause_ = cause;
    }
    if (cause == StopCause::detached) detach_.request_stop();
    stop_.request_stop();
  }

  std::optional<StopCause> cause() const {
    const std::lock_guard lock(mutex_);
    return cause_;
  }
  std::stop_token stop_token() const { return stop_.get_token(); }
  std::stop_token detach_token() const { return detach_.get_token(); }

 private:
  mutable std::mutex mutex_;
  std::optional<StopCause> cause_;
  std::stop_source stop_;
  std::stop_source detach_;
};

}  // namespace trimus::coordinator
