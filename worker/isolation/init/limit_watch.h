#pragma once

#include <chrono>
#include <cstdint>

#include "worker/isolation/init/host_memory.h"
#include "worker/isolation/init/protocol/messages.h"

namespace trimus::worker::init {

// Those of the cgroup that the init finds at /sys/fs/cgroup, as it does in a container.
CgroupEvents container_events();

// Looks from time to time at what a confined run uses, since the kernel keeps no record of a full file system
// or of a fork that RLIMIT_NPROC refused. It kills a run that holds more than its own limit of memory.
class LimitWatch {
 public:
  using Time = std::chrono::steady_clock::time_point;

  LimitWatch(OwnLimits limits, bool is_container);

  // Does what is due, and gives the time until it is to be called again.
  std::chrono::microseconds look();
  void look_at_end(bool has_failed);

  const LimitsMet& met() const { return met_; }

 private:
  class Scratch {
   public:
    explicit Scratch(const char* path) : path_(path) {}

    // Sets `is_full` if it is, and gives the time until the next look.
    std::chrono::microseconds look(bool& is_full);
    std::uint64_t memory() const { return memory_; }

   private:
    const char* path_;
    std::uint64_t memory_ = 0;
    std::chrono::microseconds least_pause_{0};
  };

  void look_at_processes();

  OwnLimits limits_;
  bool is_container_;
  HostMemory host_at_start_;
  Scratch tmp_{"/tmp"};
  Scratch shm_{"/dev/shm"};
  Time processes_seen_ = std::chrono::steady_clock::now();
  std::uint64_t newest_pid_ = 0;
  LimitsMet met_;
};

}  // namespace trimus::worker::init
