#pragma once

#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>

namespace trimus::worker {

// Removes trees on a thread of its own, so that no run waits for that. Any thread may call it.
class Trash {
 public:
  // What is in `directory` already is removed too.
  explicit Trash(std::filesystem::path directory);

  // It is gone from `path` at once. That must be on the same file system.
  void take(const std::filesystem::path& path) noexcept;
  // Whether all that it took has given its room back.
  bool is_empty() const;

 private:
  void keep_emptying(const std::stop_token& stop);

  const std::filesystem::path directory_;
  mutable std::mutex mutex_;
  std::condition_variable_any filled_;
  bool has_more_ = true;
  bool is_emptying_ = false;
  std::jthread thread_;
};

}  // namespace trimus::worker
