#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <thread>

#include "worker/run/run.h"
#include "worker/workspace/disk_use.h"

namespace trimus::worker {

class DiskGuard;

// The part of the worker's disk that one run holds in its conversation's directory. While it lives, the guard
// may stop the run. Any thread may call check(), and the run's thread calls the rest.
class RunSpace {
 public:
  // `guard` and `run` must outlive it.
  RunSpace(DiskGuard& guard, Run& run, std::filesystem::path directory, std::uint64_t max_size);
  RunSpace(const RunSpace&) = delete;
  RunSpace& operator=(const RunSpace&) = delete;
  ~RunSpace();

  // It holds at least this much, which saves measuring it.
  void holds(const DiskUse& use);
  // That much was moved into it.
  void add(const DiskUse& more);
  // Has room made for what the worker is about to write. Throws as check() does.
  void reserve(const DiskUse& more, const Checkpoint& checkpoint);
  // Call it between the worker's own writes. It waits while room is being made, and throws std::system_error
  // if the run has to give its room up.
  void check();

  // Between these two the run's processes may write, and passing `max_size` stops the run.
  void watch();
  void end_watch();

  // Whether the guard has stopped it, and so waits for its directory to go.
  bool is_stopped() const { return is_stopped_; }

 private:
  friend class DiskGuard;
  enum class Phase { preparing, running, collecting };

  std::vector<Process> processes() const;
  struct Measurement {
    DiskUse use;
    bool is_whole = false;  // If not, the run may hold more.
  };
  // Stops the run if it has passed `max_size`.
  Measurement measure(const Checkpoint& checkpoint);
  void enforce_cap(const std::stop_token& stop);

  DiskGuard& guard_;
  Run& run_;
  const std::filesystem::path directory_;
  const std::uint64_t max_size_;
  const std::uint64_t free_at_start_;
  std::atomic<Phase> phase_ = Phase::preparing;
  std::atomic<bool> is_stopped_ = false;
  std::atomic<bool> must_leave_ = false;  // There is no room to collect what it left.
  std::atomic<std::uint64_t> added_ = 0;  // Since the watcher last looked.
  std::mutex mutex_;                      // Held for a whole measurement, which may borrow modes.
  DiskUse known_;
  std::jthread watcher_;
};

}  // namespace trimus::worker
