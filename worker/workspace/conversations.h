#pragma once

#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "shared/model/adapter.h"
#include "shared/model/ids.h"
#include "worker/settings/workspace_config.h"
#include "worker/workspace/cache/cache.h"

namespace trimus::worker {

// A conversation's latest turn, as its state.json records it.
struct KeptTurn {
  RunId run;
  TaskId task;
  Adapter adapter;
  Timestamp ended_at;
  std::uint64_t size = 0;  // Of the whole directory.
  std::optional<std::string> base_commit;
  bool had_changes = false;
  std::optional<TaskId> unfinished_reply;  // It began after this turn, and may have changed the directory.
  std::uint64_t number = 1;
  std::vector<Cache::Hold> pinned;  // The directory holds only what differs from these.
};

// The directories of runs, in ROOT/COMPANY/RUN, and which of them are kept for a reply. A thread of its own
// expires them. Any thread may call it.
class Conversations {
 public:
  struct Key {
    CompanyId company;
    RunId first_run;

    auto operator<=>(const Key&) const = default;
  };

  // Takes up what was kept in `root`, and discards the rest, but for `in_use`, which the caller has until
  // release(). `cache` and `trash` must outlive it.
  Conversations(std::filesystem::path root, const WorkspaceConfig& config, Cache& cache, Trash& trash,
                const std::set<Key>& in_use = {});

  std::filesystem::path path_of(const Key& key) const;

  // Each gives the directory to the caller alone, until release(). resume() throws RunRefused.
  void begin(const Key& key);
  KeptTurn resume(const Key& key, const RunId& previous, Timestamp now);
  // After resume(), and before the directory changes. The mark outlives the worker, until the next keep().
  // From then on the conversation pins these.
  void mark_begun(const Key& key, const TaskId& reply, std::vector<Cache::Hold> pinned);

  // Evicts others to make room, the oldest of the company that keeps most first. False if the settings let it
  // not be kept even so.
  bool keep(const Key& key, const KeptTurn& turn);
  // It is no longer kept, whatever it was.
  void forget(const Key& key) noexcept;
  void release(const Key& key) noexcept;
  // Removes the one whose first or latest run this is, if it is kept.
  void remove(const RunId& run);

  // Those that are kept and not in use.
  std::map<Key, KeptTurn> idle();
  void evict_oldest_of(const CompanyId& company);
  // Evicts in the same order as keep(), if and as far as that frees `missing()` bytes. It asks only while
  // no removal is under way, whose bytes would be counted twice.
  void make_room(const std::function<std::uint64_t()>& missing);

 private:
  struct Entry {
    std::optional<KeptTurn> kept;
    bool in_use = false;
  };

  void recover(const std::filesystem::path& directory, Cache& cache);
  void expire(const std::stop_token& stop);
  // These need the mutex.
  void discard(const Key& key) noexcept;
  std::map<CompanyId, std::uint64_t> kept_sizes() const;
  // Of a company, among those that are not in use.
  std::optional<Key> oldest_of(const CompanyId& company) const;
  std::uint64_t evict_for_disk(const Key& key);
  // The company that keeps most, if together they pass a limit.
  std::optional<CompanyId> company_over_limit() const;
  Timestamp evict(Timestamp now);

  const std::filesystem::path root_;
  Trash& trash_;
  const WorkspaceConfig config_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<Key, Entry> entries_;
  bool has_changed_ = false;
  std::jthread janitor_;
};

}  // namespace trimus::worker
