#pragma once

#include <any>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "shared/model/ids.h"
#include "worker/workspace/cache/trash.h"
#include "worker/workspace/cache/trees.h"

namespace trimus::worker {

// Directories that a worker keeps in order to save work, in ROOT/COMPANY/NAME: layers, checkouts, mirrors and
// what `setup` left. Any can be made again. Any thread may call it.
class Cache {
 public:
  struct Item {
    CompanyId company;
    std::string name;
    std::filesystem::path path;
    std::atomic<std::uint64_t> size = 0;  // On disk.
    // For holders to take turns, if they change the directory or `parsed`.
    std::timed_mutex turn;
    std::any parsed;  // What its holders have read from it, or know of it.
    std::filesystem::file_time_type used_at;

    // Calls `checkpoint` while it waits.
    std::unique_lock<std::timed_mutex> take_turn(const Checkpoint& checkpoint);
  };
  // An item is not evicted while anyone holds it.
  using Hold = std::shared_ptr<Item>;

  // Takes up what an earlier process left in `root`. `trash` must outlive it.
  Cache(std::filesystem::path root, std::uint64_t max_size, Trash& trash);

  // Null if there is none. A name is a file's name that does not start with a dot.
  Hold find(const CompanyId& company, const std::string& name);
  // If there is none, `build` fills a new directory at the item's path. Callers that come meanwhile wait for
  // that, calling `checkpoint`; if it throws, one of them builds.
  Hold obtain(const CompanyId& company, const std::string& name, const std::function<void(Item&)>& build,
              const Checkpoint& checkpoint);
  // Those that nobody holds, with names that start so. The most recently used comes first.
  std::vector<Hold> find_idle(const std::string& prefix, const std::optional<CompanyId>& company = {});
  // Sets the size of one whose directory has changed.
  static void measure(Item& item);
  // Removes it at once, so no other holder may be using its directory.
  void remove(const Hold& item) noexcept;
  // The same, but only if `item` is the one hold on it. Returns whether it was.
  bool remove_if_unshared(const Hold& item) noexcept;

  // Removes all that nobody holds, if the host has been restarted since it was written. Nothing here is
  // synced.
  void drop_if_rebooted();
  // Evicts until all is within that size, and within the cache's own limit. The company that holds most loses
  // first.
  void trim(std::uint64_t size = UINT64_MAX) noexcept;
  // The same until that many bytes are freed.
  void evict(std::uint64_t bytes) noexcept;
  // Evicts the company's least recently used item, and returns its size. 0 if none can go.
  std::uint64_t evict_one(const CompanyId& company);
  // What each company has here.
  std::map<CompanyId, std::uint64_t> sizes() const;
  // The directories that are being built, which sizes() leaves out.
  std::multimap<CompanyId, std::filesystem::path> unfinished() const;

 private:
  using Key = std::pair<CompanyId, std::string>;

  const std::filesystem::path root_;
  const std::uint64_t max_size_;
  Trash& trash_;
  mutable std::mutex mutex_;
  std::condition_variable built_;
  std::map<Key, Hold> items_;
  std::set<Key> building_;
};

}  // namespace trimus::worker
