#include "worker/workspace/setup/places.h"

#include <fmt/core.h>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "worker/workspace/cache/trees.h"

namespace trimus::worker {
namespace {

// Beside each place that is in use, a link of this name leads to where its directory belongs.
constexpr const char* kWayBack = ".from";

}  // namespace

Places::Places(fs::path root) : root_(std::move(root)) {
  for (const fs::path& path : entries_of(root_)) {
    if (path.extension() == kWayBack) move_back(path.stem());
  }
}

Places::Lease::~Lease() {
  places_.move_back(name_);
  const std::lock_guard lock(places_.mutex_);
  places_.taken_.erase(name_);
  places_.freed_.notify_all();
}

std::unique_ptr<Places::Lease> Places::take_any(const std::string& family, const fs::path& directory) {
  std::unique_lock lock(mutex_);
  for (std::size_t number = 1;; ++number) {
    const std::string name = fmt::format("{}-{}", family, number);
    if (awaited_.contains(name) || !taken_.insert(name).second) continue;
    lock.unlock();
    return move_in(name, directory);
  }
}

std::unique_ptr<Places::Lease> Places::take(const std::string& name, const fs::path& directory,
                                            const Checkpoint& checkpoint) {
  std::unique_lock lock(mutex_);
  const auto mark = awaited_.insert(name);
  try {
    while (!freed_.wait_for(lock, std::chrono::milliseconds(100), [&] { return !taken_.contains(name); })) {
      lock.unlock();
      checkpoint();
      lock.lock();
    }
  } catch (...) {
    lock.lock();
    awaited_.erase(mark);
    throw;
  }
  awaited_.erase(mark);
  taken_.insert(name);
  lock.unlock();
  return move_in(name, directory);
}

std::unique_ptr<Places::Lease> Places::move_in(const std::string& name, const fs::path& directory) {
  auto lease = std::make_unique<Lease>(*this, name);
  make_private_directory(root_);
  remove_tree(lease->path());
  fs::remove(root_ / (name + kWayBack));
  fs::create_symlink(directory.lexically_relative(root_), root_ / (name + kWayBack));
  fs::rename(directory, lease->path());
  fs::create_symlink(lease->path(), directory);
  return lease;
}

void Places::move_back(const std::string& name) const noexcept {
  try {
    const fs::path way_back = root_ / (name + kWayBack);
    if (fs::exists(root_ / name)) {
      const fs::path directory = root_ / fs::read_symlink(way_back);
      if (fs::is_symlink(directory)) fs::remove(directory);
      fs::rename(root_ / name, directory);
    }
    fs::remove(way_back);
  } catch (const std::exception& error) {
    log::warn("cannot move a local run's directory back: {}", error.what());
  }
}

}  // namespace trimus::worker
