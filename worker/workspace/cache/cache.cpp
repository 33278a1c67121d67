#include "worker/workspace/cache/cache.h"

#include <fcntl.h>

#include <algorithm>
#include <ranges>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "worker/isolation/kernel_file.h"

namespace trimus::worker {
namespace {

// It holds the item's size and the host's boot id, and its absence shows that the item was never finished.
constexpr const char* kReadyFile = ".ready";
// Each takes memory and may hold a descriptor, however little disk it takes.
constexpr std::size_t kMostIdleItems = 512;

const std::string& boot_id() {
  static const std::string kId = read_file("/proc/sys/kernel/random/boot_id");
  return kId;
}

bool is_idle(const Cache::Hold& item) { return item.use_count() == 1; }

}  // namespace

std::unique_lock<std::timed_mutex> Cache::Item::take_turn(const Checkpoint& checkpoint) {
  std::unique_lock lock(turn, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(100))) checkpoint();
  return lock;
}

Cache::Cache(fs::path root, std::uint64_t max_size, Trash& trash)
    : root_(std::move(root)), max_size_(max_size), trash_(trash) {
  for (const fs::path& company : entries_of(root_)) {
    for (const fs::path& path : entries_of(company)) {
      try {
        const Hold item(new Item{CompanyId::parse(company.filename().native()), path.filename(), path,
                                 std::stoull(read_file(path / kReadyFile))});
        item->used_at = fs::last_write_time(path / kReadyFile);
        items_.emplace(Key(item->company, item->name), item);
      } catch (const std::exception&) {
        trash_.take(path);
      }
    }
  }
}

Cache::Hold Cache::find(const CompanyId& company, const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = items_.find({company, name});
  if (found == items_.end()) return nullptr;
  found->second->used_at = fs::file_time_type::clock::now();
  return found->second;
}

Cache::Hold Cache::obtain(const CompanyId& company, const std::string& name,
                          const std::function<void(Item&)>& build, const Checkpoint& checkpoint) {
  using namespace std::chrono_literals;
  const Key key{company, name};
  std::unique_lock lock(mutex_);
  while (!built_.wait_for(lock, 100ms, [&] { return !building_.contains(key); })) {
    lock.unlock();
    checkpoint();
    lock.lock();
  }
  if (!items_.contains(key)) {
    const Hold item(new Item{company, name, root_ / company.str() / name});
    std::exception_ptr failure;
    building_.insert(key);
    lock.unlock();
    try {
      for (const fs::path& directory : {root_, item->path.parent_path(), item->path})
        make_private_directory(directory);
      build(*item);
      measure(*item);
    } catch (...) {
      failure = std::current_exception();
      trash_.take(item->path);
    }
    lock.lock();
    building_.erase(key);
    built_.notify_all();
    if (failure) std::rethrow_exception(failure);
    items_.emplace(key, item);
  }
  const Hold& item = items_.at(key);
  item->used_at = fs::file_time_type::clock::now();
  return item;
}

std::vector<Cache::Hold> Cache::find_idle(const std::string& prefix,
                                          const std::optional<CompanyId>& company) {
  const std::lock_guard lock(mutex_);
  std::vector<Hold> found;
  for (const auto& [key, item] : items_) {
    if (key.second.starts_with(prefix) && (!company || key.first == *company) && is_idle(item))
      found.push_back(item);
  }
  std::ranges::sort(found, std::greater(), &Item::used_at);
  return found;
}

void Cache::measure(Item& item) {
  item.size = measure_tree(item.path, UINT64_MAX, Directory::Access::borrow, [] {});
  write_all(open_file(item.path / kReadyFile, O_WRONLY | O_CREAT).get(),
            fmt::format("{:020} {}", item.size.load(), boot_id()));
}

void Cache::remove(const Hold& item) noexcept {
  const std::lock_guard lock(mutex_);
  const auto found = items_.find({item->company, item->name});
  if (found == items_.end() || found->second != item) return;
  trash_.take(item->path);
  items_.erase(found);
}

bool Cache::remove_if_unshared(const Hold& item) noexcept {
  const std::lock_guard lock(mutex_);
  const auto found = items_.find({item->company, item->name});
  if (found == items_.end() || found->second != item || item.use_count() != 2) return false;
  trash_.take(item->path);
  items_.erase(found);
  return true;
}

void Cache::drop_if_rebooted() {
  for (const Hold& item : find_idle("")) {
    if (!read_kernel_file(item->path / kReadyFile).ends_with(boot_id())) remove_if_unshared(item);
  }
}

void Cache::trim(std::uint64_t size) noexcept {
  for (;;) {
    std::multimap<std::uint64_t, CompanyId, std::greater<>> largest_first;
    std::uint64_t total = 0;
    for (const auto& [company, held] : sizes()) {
      largest_first.emplace(held, company);
      total += held;
    }
    if (total <= std::min(size, max_size_) && find_idle("").size() <= kMostIdleItems) return;
    if (std::ranges::none_of(largest_first, [&](const auto& entry) { return evict_one(entry.second) > 0; }))
      return;
  }
}

void Cache::evict(std::uint64_t bytes) noexcept {
  std::uint64_t total = 0;
  for (const auto& [company, size] : sizes()) total += size;
  trim(total - std::min(total, bytes));
}

std::uint64_t Cache::evict_one(const CompanyId& company) {
  const std::vector<Hold> idle = find_idle("", company);
  const std::lock_guard lock(mutex_);
  // Another may have taken hold of it since.
  for (const Hold& item : std::views::reverse(idle)) {
    if (item.use_count() != 2 || items_.erase({company, item->name}) == 0) continue;
    trash_.take(item->path);
    return std::max<std::uint64_t>(item->size, 1);
  }
  return 0;
}

std::map<CompanyId, std::uint64_t> Cache::sizes() const {
  const std::lock_guard lock(mutex_);
  std::map<CompanyId, std::uint64_t> sizes;
  for (const auto& [key, item] : items_) sizes[key.first] += item->size;
  return sizes;
}

std::multimap<CompanyId, fs::path> Cache::unfinished() const {
  const std::lock_guard lock(mutex_);
  std::multimap<CompanyId, fs::path> paths;
  for (const auto& [company, name] : building_) paths.emplace(company, root_ / company.str() / name);
  return paths;
}

}  // namespace trimus::worker
