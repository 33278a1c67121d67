#include "worker/settings/workspace_config.h"

#include "shared/net/hostname.h"

namespace trimus::worker {
namespace {

std::uint64_t read_cap_in_bytes(const Field& field) {
  if (field.size() < kMiB) field.fail("must be at least 1 MiB; write it with a unit, as in \"10g\"");
  return field.size();
}

}  // namespace

SettingsTable<WorkspaceConfig> WorkspaceConfig::table() {
  return {
      {"max_size", "10 GiB",
       "The disk for one [workspace](workspaces.md), with its `HOME`. Past it, the run fails",
       [](auto& f, auto& c) { c.max_size = read_cap_in_bytes(f); }},
      {"max_result_size", "512 MiB", "For a run's patch, and for its artifacts together",
       [](auto& f, auto& c) { c.max_result_size = read_cap_in_bytes(f); }},
      {"max_kept_size", "20 GiB",
       "For all kept conversations together, with the files that they began with. The company that keeps "
       "most loses its oldest first",
       [](auto& f, auto& c) { c.max_kept_size = read_cap_in_bytes(f); }},
      {"max_cache_size", "20 GiB",
       "For the layers, checkouts, mirrors and cached setups that let a run start warm. The company that "
       "holds most loses its least recently used first",
       [](auto& f, auto& c) { c.max_cache_size = f.size(); }},
      {"keep_for", "7d", "How long after its latest turn a conversation can be replied to. `0` keeps none",
       [](auto& f, auto& c) {
         c.keep_for = f.duration();
         if (c.keep_for > std::chrono::days(3650)) f.fail("must be at most 3650d");
       }},
      {"plain_http_hosts", "none",
       "Git hosts to which a clone may send its `--git-secret` over `http://`, in the clear",
       [](auto& f, auto& c) {
         for (const std::string& host : f.words())
           c.plain_http_hosts.insert(f.blamed([&] { return Hostname::parse(host).str(); }));
       }},
  };
}

}  // namespace trimus::worker
