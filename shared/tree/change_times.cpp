#include "shared/tree/change_times.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdint>

namespace trimus {

// A network's has another clock, FAT has no ctime, and tmpfs misses writes through a mapping.
bool keeps_change_times(int fd, Overlay overlay) {
  constexpr std::uint32_t kZfsMagic = 0x2FC12FC1;
  constexpr std::uint32_t kKeepingTimes[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                             F2FS_SUPER_MAGIC, kZfsMagic};
  struct statfs system{};
  if (::fstatfs(fd, &system) != 0) return false;
  const auto type = static_cast<std::uint32_t>(system.f_type);
  if (type == OVERLAYFS_SUPER_MAGIC) return overlay == Overlay::trusted;
  return std::ranges::count(kKeepingTimes, type) > 0;
}

}  // namespace trimus
