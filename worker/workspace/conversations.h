#pragma once

#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "shared/model/adapter.h"
#include "shared/model/ids.h"
#include "worker/settings/workspace_config.h"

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
};

// The directories of runs, in ROOT/COMPANY/RUN, and which of them are kept for a reply. A thread of its own
// expires and removes them, so no result waits for that. Any thread may call it.
class Conversations {
 public:
  struct Key {
    CompanyId company;
    RunId first_run;

    auto operator<=>(const Key&) const = default;
  };

  // Takes up what was kept in `root`, and discards the rest.
  Conversations(std::filesystem::path root, const WorkspaceConfig& config);

  std::filesystem::path path_of(const Key& key) const;

  // Each gives the directory to the caller alone, until release(). resume() throws RunRefused.
  void begin(const Key& key);
  KeptTurn resume(const Key& key, const RunId& previous, Timestamp now);
  // After resume(), and before the directory changes. The mark outlives the worker, until the next keep().
  void mark_begun(const Key& key, const TaskId& reply);

  // Evicts the oldest others to make room. False if the settings let it not be kept even so.
  bool keep(const Key& key, const KeptTurn& turn);
  // It is no longer kept, whatever it was.
  void forget(const Key& key) noexcept;
  void release(const Key& key) noexcept;

  // Evicts the oldest that are not in use, if and as far as that frees `missing()` bytes. It asks only while
  // no removal is under way, whose bytes would be counted twice.
  void make_room(const std::function<std::uint64_t()>& missing);

 private:
  struct Entry {
    std::optional<KeptTurn> kept;
    bool in_use = false;
  };

  void recover(const std::filesystem::path& directory);
  void tidy(const std::stop_token& stop);
  // These need the mutex.
  void discard(const std::filesystem::path& directory) noexcept;
  Timestamp evict(Timestamp now);

  const std::filesystem::path root_;
  const std::filesystem::path trash_;
  const WorkspaceConfig config_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<Key, Entry> entries_;
  bool needs_tidying_ = true;
  bool is_emptying_trash_ = false;
  std::jthread janitor_;
};

}  // namespace trimus::worker
