#pragma once

#include <cstdint>
#include <filesystem>

// The disk that a SQLite store is on. Two things keep room there for revoking, cancelling, deleting and
// starting: a floor, which tasks and files may not take, and a reserve, for when another program has.
namespace trimus::coordinator {

struct DiskSpace {
  std::uint64_t total = 0;
  std::uint64_t free = 0;

  // A disk that cannot be measured has a total of 0.
  static DiskSpace of(const std::filesystem::path& directory);

  std::uint64_t floor() const;
  std::uint64_t above_floor() const;
  std::uint64_t reserve_size() const;
};

// A file beside the store that only takes up room. One thread at a time may use it. A failure is ignored,
// since whatever needs the room then fails by itself.
class DiskReserve {
 public:
  explicit DiskReserve(const std::filesystem::path& store_file);

  const std::filesystem::path& file() const { return file_; }
  DiskSpace space() const { return DiskSpace::of(file_.parent_path()); }

  // If the disk is all but full, gives up half of what is left. A program that is filling the disk would take
  // the whole at once.
  void spend() const;
  // Makes it whole, if the disk has room for that above its floor.
  void refill() const;

 private:
  std::filesystem::path file_;
};

}  // namespace trimus::coordinator
