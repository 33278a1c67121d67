#pragma once

#include <condition_variable>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>

#include "shared/os/io.h"
#include "worker/run/run.h"

namespace trimus::worker {

// Every run that this worker answers for, from its offer until it has both ended and been reported. It is
// also the count of slots. Any thread may call it.
class RunTable {
 public:
  enum class Phase { confirming, executing, ended };
  // Claiming pauses while this many ended runs wait for delivery.
  static constexpr std::size_t kMaxBacklog = 64;

  explicit RunTable(int slots) : slots_(static_cast<std::size_t>(slots)) {}

  void add(const std::shared_ptr<Run>& run, Phase phase);
  void advance(const RunId& run, Phase phase);
  // The coordinator needs to hear no more of it.
  void settle(const RunId& run);

  // For one that was added, and did not start after all.
  void remove(const RunId& run);

  // How many more may be added.
  std::size_t room() const;
  std::size_t slots() const { return slots_; }

  // Whether an ended run was settled by the deadline.
  bool wait_until_settled(const RunId& run, Deadline deadline);

  // Does nothing if there is no such run.
  void request_stop(const RunId& run, const Failure& cause);
  void request_stop_of_all(const Failure& cause);

  // The runs at one moment.
  struct Snapshot {
    std::set<RunId> all;
    std::set<RunId> stopping;  // Those that have ended, or have been asked to.
    std::set<RunId> executing;
  };
  Snapshot snapshot() const;

  // Set at every change, for the one thread that waits for the table to empty.
  const EventFd& changed() const { return changed_; }
  // Set when a run ends, or there is more room, for the one thread that claims.
  const EventFd& freed() const { return freed_; }

 private:
  struct Entry {
    std::shared_ptr<Run> run;
    Phase phase;
    bool settled = false;
  };
  using Entries = std::map<RunId, Entry>;

  void note_change(Entries::iterator entry);

  const std::size_t slots_;
  const EventFd changed_;
  const EventFd freed_;
  mutable std::mutex mutex_;
  std::condition_variable run_over_;
  Entries entries_;
};

}  // namespace trimus::worker
