#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shared/model/outcome.h"
#include "worker/settings/disk_config.h"

namespace trimus::worker {

// Of a file system, as an ordinary user may have it. A total of 0 means that it sets no such limit.
struct DiskRoom {
  std::uint64_t total_bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t total_inodes = 0;
  std::uint64_t free_inodes = 0;

  // Of the nearest ancestor, if `path` is not there yet or is closed to this account.
  static DiskRoom at(std::filesystem::path path);
};

// A worker pauses at the floor, and resumes only a quarter above it, so that it does not flap.
enum class DiskMark { floor, resume };

// What a file system lacks to reach a mark.
struct Shortage {
  std::string why;  // The cause and the remedy. It does not vary with how much is missing.
  std::uint64_t missing_bytes = 0;
};
std::optional<Shortage> shortage_of(const std::filesystem::path& path, const DiskRoom& room,
                                    const DiskConfig& config, DiskMark mark);

// The file systems that a worker writes to. Each call measures them anew. Any thread may call it.
class Disks {
 public:
  Disks(DiskConfig config, const std::filesystem::path& home);

  // The first that falls short.
  std::optional<Shortage> shortage(DiskMark mark) const;
  // How much must be freed among the workspaces for the worker to resume.
  std::uint64_t missing_for_workspaces() const;

  // Adds to the message of a task's own failure if a disk has no room at all. Call it before the run's files
  // are removed.
  void note_if_full(Outcome& outcome) const;

 private:
  DiskConfig config_;
  std::filesystem::path workspaces_;
  std::vector<std::filesystem::path> paths_;
};

// Gives the reason `disk_full` to a run that failed because the worker itself could not write.
void name_full_disk(Outcome& outcome);

}  // namespace trimus::worker
