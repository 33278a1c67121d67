#include "coordinator/store/disk.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <tuple>

#include "shared/os/files.h"
#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

constexpr std::uint64_t kFloorsInDisk = 16;
constexpr std::uint64_t kHighestFloor = 128 * kMiB;
constexpr std::uint64_t kLargestReserve = 64 * kMiB;

std::uint64_t size_or_zero(const fs::path& file) {
  std::error_code absent;
  const std::uint64_t size = fs::file_size(file, absent);
  return absent ? 0 : size;
}

}  // namespace

DiskSpace DiskSpace::of(const fs::path& directory) {
  struct statvfs disk{};
  if (::statvfs(directory.c_str(), &disk) != 0) return {};
  return {.total = disk.f_blocks * disk.f_frsize, .free = disk.f_bavail * disk.f_frsize};
}

std::uint64_t DiskSpace::floor() const { return std::min(total / kFloorsInDisk, kHighestFloor); }

std::uint64_t DiskSpace::above_floor() const { return free - std::min(free, floor()); }

std::uint64_t DiskSpace::reserve_size() const { return std::min(floor(), kLargestReserve); }

DiskReserve::DiskReserve(const fs::path& store_file) : file_(fs::absolute(store_file).concat("-reserve")) {}

void DiskReserve::spend() const {
  const DiskSpace disk = space();
  if (disk.free >= disk.reserve_size() / 4) return;
  std::error_code ignored;
  fs::resize_file(file_, size_or_zero(file_) / 2, ignored);
}

void DiskReserve::refill() const {
  const DiskSpace disk = space();
  const std::uint64_t held = size_or_zero(file_);
  if (held >= disk.reserve_size() || disk.above_floor() < disk.reserve_size() - held) return;
  const UniqueFd reserve(::open(file_.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  std::ignore = ::posix_fallocate(reserve.get(), 0, static_cast<off_t>(disk.reserve_size()));
}

}  // namespace trimus::coordinator
