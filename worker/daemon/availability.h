#pragma once

#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "worker/host/disks.h"

namespace trimus::worker {

// Whether the worker takes tasks, and if not, why. It logs each pause and its end. Any thread may call it.
class Availability {
 public:
  struct Standing {
    std::optional<std::string> shortage;  // Of disk.
    std::optional<std::string> fault;     // What the last attempt to claim ran into.
    bool draining = false;
    std::stop_token outdated;  // Stopped once the rest is no longer true.

    std::optional<std::string> paused() const { return shortage ? shortage : fault; }
  };

  // `disks` must outlive it. They are measured at once.
  explicit Availability(const Disks& disks) : disks_(disks) { pause_if_short(); }

  // Both measure the disks. Only the second can end a shortage.
  void pause_if_short();
  void review_disks();
  void set_fault(std::optional<std::string> fault);
  // For good.
  void drain();

  Standing standing() const;
  std::stop_token drain_token() const { return draining_.get_token(); }

 private:
  void change(std::optional<std::string>& cause, std::optional<std::string> value);

  const Disks& disks_;
  std::stop_source draining_;
  mutable std::mutex mutex_;
  Standing standing_;
  std::stop_source outdated_;
};

}  // namespace trimus::worker
