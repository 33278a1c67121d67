#include "worker/workspace/cache/trash.h"

#include <algorithm>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "worker/workspace/cache/trees.h"

namespace trimus::worker {
namespace {

void remove_or_warn(const fs::path& path) {
  try {
    remove_tree(path);
  } catch (const std::exception& error) {
    log::warn("cannot remove {}: {}", path.native(), error.what());
  }
}

}  // namespace

Trash::Trash(fs::path directory)
    : directory_(std::move(directory)),
      thread_([this](const std::stop_token& stop) { keep_emptying(stop); }) {}

void Trash::take(const fs::path& path) noexcept {
  try {
    if (!fs::exists(fs::symlink_status(path))) return;
    make_private_directory(directory_);
    fs::rename(path, directory_ / to_hex(random_bytes(16)));
    const std::lock_guard lock(mutex_);
    has_more_ = true;
    filled_.notify_one();
  } catch (const std::exception& error) {
    // A full disk may have no room for the move, and is where removal matters most.
    log::warn("cannot set a tree aside, so it is removed in place: {}", error.what());
    remove_or_warn(path);
  }
}

bool Trash::is_empty() const {
  const std::lock_guard lock(mutex_);
  return !has_more_ && !is_emptying_;
}

void Trash::keep_emptying(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (filled_.wait(lock, stop, [&] { return has_more_; })) {
    has_more_ = false;
    is_emptying_ = true;
    lock.unlock();
    std::ranges::for_each(entries_of(directory_), remove_or_warn);
    lock.lock();
    is_emptying_ = false;
  }
}

}  // namespace trimus::worker
