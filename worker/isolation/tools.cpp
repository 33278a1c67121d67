#include "worker/isolation/tools.h"

#include <fmt/core.h>
#include <sys/stat.h>

namespace trimus::worker {

std::string describe_tools(std::vector<std::filesystem::path> directories) {
  directories.emplace_back("/etc/ld.so.cache");
  std::string description;
  for (const std::filesystem::path& path : directories) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) continue;
    description += fmt::format("{} {} {}.{}\n", path.native(), status.st_ino, status.st_mtim.tv_sec,
                               status.st_mtim.tv_nsec);
  }
  return description;
}

}  // namespace trimus::worker
