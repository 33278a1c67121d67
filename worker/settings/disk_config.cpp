#include "worker/settings/disk_config.h"

#include "shared/text/units.h"

namespace trimus::worker {

DiskConfig DiskConfig::read(const Field& table) {
  table.allow_only({"min_free_space", "min_free_inodes", "paths"});
  DiskConfig config;
  if (const auto field = table.find("min_free_space")) {
    config.min_free_space = field->size();
    if (*config.min_free_space != 0 && *config.min_free_space < kMiB)
      field->fail("must be at least 1 MiB, or 0 for no floor; write it with a unit, as in \"5g\"");
  }
  if (const auto field = table.find("min_free_inodes")) config.min_free_inodes = field->count();
  if (const auto field = table.find("paths")) {
    for (const Field& item : field->items()) {
      const std::filesystem::path& path = config.paths.emplace_back(item.c_string());
      if (!path.is_absolute()) item.fail("must be an absolute path, such as \"/var/lib/docker\"");
    }
  }
  return config;
}

}  // namespace trimus::worker
