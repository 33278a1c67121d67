#include "worker/settings/disk_config.h"

#include "shared/text/units.h"

namespace trimus::worker {

SettingsTable<DiskConfig> DiskConfig::table() {
  return {
      {"min_free_space", "a twentieth of the file system, from 2 MiB to 1 GiB",
       "The [floor](worker.md#a-full-disk) below which the worker takes no tasks. `0` turns it off",
       [](auto& f, auto& c) {
         c.min_free_space = f.size();
         if (c.min_free_space != 0U && c.min_free_space < kMiB)
           f.fail("must be at least 1 MiB, or 0 for no floor; write it with a unit, as in \"5g\"");
       }},
      {"min_free_inodes", "a twentieth, from 16 to 10,000",
       "The same for inodes, where their number is fixed",
       [](auto& f, auto& c) { c.min_free_inodes = f.count(); }},
      {"paths", "", "Further directories to watch, such as a volume",
       [](auto& f, auto& c) {
         for (const Field& item : f.items()) {
           const std::filesystem::path& path = c.paths.emplace_back(item.c_string());
           if (!path.is_absolute()) item.fail("must be an absolute path, such as \"/var/lib/docker\"");
         }
       }},
  };
}

}  // namespace trimus::worker
