#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "worker/host/disks.h"
#include "worker/workspace/conversations.h"
#include "worker/workspace/run_space.h"

namespace trimus::worker {

// Keeps a reserve of bytes and inodes free on the workspaces' file system while there are runs, so that none
// fails for what another company wrote. It evicts from the cache first. Then it turns to the company that
// holds most, and stops its largest run or removes its oldest kept conversation. Any thread may call it.
class DiskGuard {
 public:
  static constexpr std::chrono::milliseconds kShortestInterval{2};

  // All that it is given by reference must outlive it.
  DiskGuard(std::filesystem::path root, Cache& cache, Conversations& conversations, Trash& trash);

  DiskRoom room() const { return DiskRoom::at(root_); }

  // For RunSpace.
  void add(RunSpace& space);
  void remove(RunSpace& space);
  // Whether the worker's own writes have to wait for room that is on its way.
  bool must_wait();
  // The same before `space` is to grow by that much.
  bool must_wait_for(RunSpace& space, const DiskUse& more);

 private:
  // Bytes or inodes.
  struct Resource {
    const char* name;
    std::uint64_t DiskUse::* used;
    std::uint64_t DiskRoom::* total;
    std::uint64_t DiskRoom::* free;
    std::uint64_t largest_reserve;
    std::uint64_t fastest_use;  // In a second.

    std::uint64_t free_when_measured = UINT64_MAX;
    // While room is on its way: with less than this free, nothing may write until it has come.
    std::optional<std::uint64_t> least_free;
    Deadline wait_until;

    bool is_bytes() const { return used == &DiskUse::bytes; }
  };
  // What is about to be written.
  struct Demand {
    RunSpace* space = nullptr;
    DiskUse more;
  };
  enum class Wait { none, demand, all };
  struct Holdings {
    std::uint64_t total = 0;
    std::uint64_t kept = 0;  // What removing its idle conversations would free.
    RunSpace* largest_run = nullptr;
    std::uint64_t in_largest_run = 0;
  };
  struct Census {
    std::map<CompanyId, Holdings> companies;
    std::uint64_t total = 0;
    std::map<RunSpace*, std::uint64_t> runs;
    std::uint64_t growth = 0;  // Of the runs, since they were last judged.
    bool is_worker_writing = false;
  };

  void keep_watch(const std::stop_token& stop);
  // These need the mutex. The first returns whether writing has to wait.
  bool review(const Demand& demand);
  Wait review(Resource& resource, const DiskRoom& room, const Demand& demand);
  void make_room(Resource& resource, std::uint64_t free, std::uint64_t full_reserve, const Demand& demand);
  Census take_census(const Resource& resource, const Demand& demand, const Checkpoint& checkpoint);
  void add_stored(Census& census, const Resource& resource, const Checkpoint& checkpoint);
  void stop_run(RunSpace& space, const Resource& resource, std::uint64_t held);
  bool is_room_coming() const;
  void pause_runs();
  void resume_runs();

  const std::filesystem::path root_;
  Cache& cache_;
  Conversations& conversations_;
  Trash& trash_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::array<Resource, 2> resources_;
  std::map<RunSpace*, DiskUse> runs_;           // With what each held when it was last judged.
  std::map<RunId, std::uint64_t> kept_inodes_;  // By a conversation's latest run.
  std::optional<std::map<RunSpace*, std::vector<Process>>> paused_;
  std::atomic<Deadline> next_review_;
  std::atomic<bool> must_wait_ = false;
  std::jthread thread_;
};

}  // namespace trimus::worker
