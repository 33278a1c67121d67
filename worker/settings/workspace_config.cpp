#include "worker/settings/workspace_config.h"

namespace trimus::worker {

WorkspaceConfig WorkspaceConfig::read(const Field& table) {
  table.allow_only({"max_size", "max_result_size", "keep_for", "max_kept_size"});
  WorkspaceConfig config;
  const auto read_size = [&](const char* key, std::uint64_t& size) {
    const auto field = table.find(key);
    if (!field) return;
    size = field->size();
    if (size < kMiB) field->fail("must be at least 1 MiB; write it with a unit, as in \"10g\"");
  };
  read_size("max_size", config.max_size);
  read_size("max_result_size", config.max_result_size);
  read_size("max_kept_size", config.max_kept_size);
  if (const auto field = table.find("keep_for")) {
    config.keep_for = field->duration();
    if (config.keep_for > std::chrono::days(3650)) field->fail("must be at most 3650d");
  }
  return config;
}

}  // namespace trimus::worker
