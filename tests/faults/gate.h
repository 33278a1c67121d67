#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <thread>

#include "shared/os/io.h"

namespace trimus::faults {

// Holds a daemon at a chosen point of its work: the kernel makes the thread that opens a chosen file wait for
// as long as this lives. The daemon's other threads go on, and it can be killed. Needs root.
class Gate {
 public:
  // It is asked about each file that anyone opens on the disk, until it says yes. It must open none there.
  using Choice = std::function<bool(const std::filesystem::path& file)>;

  // `disk` must be a SmallDisk, so that nothing else on the machine can be held up.
  Gate(const std::filesystem::path& disk, Choice is_chosen);
  ~Gate() { done_.set(); }

  bool is_holding() const { return is_holding_; }

 private:
  void answer_opens();

  const UniqueFd opens_;  // Closing it lets through whatever waits.
  const Choice is_chosen_;
  const EventFd done_;
  std::atomic<bool> is_holding_ = false;
  std::jthread thread_;
};

}  // namespace trimus::faults
