#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "shared/os/unique_fd.h"

namespace trimus::worker {

// A versioned file of checksummed records, which only grows. docs/reference/topics/worker.md gives the
// layout. Calls must not overlap, except that any thread may sync, or scan what has already been appended.
// Errors are std::system_error.
class RecordFile {
 public:
  static constexpr std::size_t kMaxPayload = std::size_t{256} * 1024;
  // Returns whether to go on. A record for which it returns false counts as unread.
  using Visitor = std::function<bool(std::uint8_t kind, std::string_view payload)>;

  // Makes a new file. Nothing is synced.
  static RecordFile create(const std::filesystem::path& path);
  // Shows `visit` each whole record, and cuts off whatever a crash left after them. Throws InvalidInput,
  // having changed nothing, if the file is of another version.
  static RecordFile recover(const std::filesystem::path& path, const Visitor& visit);

  // After a failure the file is as it was. Where the file system can, room for one record of any size is kept
  // allocated past the end, and only append_last() takes it: that one is written even on a full disk.
  void append(std::uint8_t kind, std::string_view payload);
  void append_last(std::uint8_t kind, std::string_view payload);
  void sync() const;

  // Visits the records between two positions, and returns the position of the first that was not read.
  std::uint64_t scan(std::uint64_t from, std::uint64_t to, const Visitor& visit) const;
  static std::uint64_t begin_position();
  std::uint64_t end_position() const { return size_; }

  const std::filesystem::path& path() const { return path_; }

 private:
  RecordFile(std::filesystem::path path, int flags);
  void keep_room_after(std::uint64_t end);
  void write_at_end(std::string_view bytes);
  std::string read_at(std::uint64_t position, std::uint64_t size) const;

  std::filesystem::path path_;
  UniqueFd fd_;
  std::uint64_t size_ = 0;
  std::uint64_t allocated_ = 0;
};

}  // namespace trimus::worker
